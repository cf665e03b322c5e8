"""Files: images, matrices, results, and writing them safely."""
