"""Classification on Extended Yale B, and anomaly detection on the ODDS sets and on a made-up hum."""

import numpy as np
from common import arguments, in_spams_process, table, timed
from scipy.io import loadmat

import sparsecli
from sparsecli.core.arrays import unit_rows
from sparsecli.settings.classification import DEFAULT_L1

RATE, WINDOW, HISS = 8000, 128, 0.01


def faces(data, seed):
    """Half of each person's pictures to train on, their labels, the rest, and theirs."""
    file, random = loadmat(data / "matrices/YaleB_32x32_ori.mat"), np.random.default_rng(seed)
    pictures, people = file["fea"].astype(np.float32), file["gnd"].ravel()
    is_known = np.zeros(len(people), bool)
    for person in np.unique(people):
        is_known[random.permutation(np.flatnonzero(people == person))[::2]] = True
    return pictures[is_known], people[is_known], pictures[~is_known], people[~is_known]


def spams_src(train, labels, test):
    import spams

    def classify():
        atoms, signals, classes = unit_rows(train), unit_rows(test), np.unique(labels)
        codes = spams.lasso(signals.T, D=atoms.T, lambda1=DEFAULT_L1, mode=2, numThreads=1).T.tocsc()
        rebuilt = (codes[:, labels == each] @ atoms[labels == each] for each in classes)
        return classes[np.argmin([np.linalg.norm(signals - part, axis=1) for part in rebuilt], axis=0)]

    return timed(classify)


def classification(data):
    accuracies = {"src": [], "crc": []}
    for seed in range(10):
        train, labels, test, truth = faces(data, seed)
        for method, found in accuracies.items():
            found.append(sparsecli.classify(test, train, labels, true_labels=truth, method=method).accuracy)
    rows = [(f"`{name}`, accuracy", f"{np.mean(found):.2%}", "98%") for name, found in accuracies.items()]

    ours, result = timed(lambda: sparsecli.classify(test, train, labels, threads=1))
    theirs, peer_labels = in_spams_process(spams_src, train, labels, test)
    agreement = np.mean(peer_labels == result.labels)
    speed = f"{theirs / ours:.2f}× ({ours:.2f} s against {theirs:.2f} s; {agreement:.1%} of labels alike)"
    rows.append(("`src`, speed over SPAMS", speed, "2×"))

    random = np.random.default_rng(0)
    is_hit = random.random(test.shape).argsort(axis=1) < 0.3 * test.shape[1]
    test = np.where(is_hit, random.uniform(0, test.max(axis=1, keepdims=True), test.shape), test).astype("f4")
    for name, occlusion, target in ("`src --occlusion`", True, "90%"), ("`src`", False, ""):
        options = {"true_labels": truth, "occlusion": occlusion, "threads": 1}
        seconds, result = timed(lambda options=options: sparsecli.classify(test, train, labels, **options))
        rows.append(
            (f"{name}, 30% corrupted", f"{result.accuracy:.1%} ({len(test)} in {seconds:.1f} s)", target)
        )
    method = (
        "Pictures of 32×32, half of each person's for training; the mean of ten random splits. "
        "Speed is that of one split on one thread, against SPAMS's lasso with the same penalty in float32. "
        "Corrupted pixels are uniform from zero to the picture's brightest, as in Wright et al."
    )
    table("Classification: Extended Yale B", method, ("Work", "Measured", "Target"), rows)


def tables(data, splits=5):
    from sklearn.ensemble import IsolationForest
    from sklearn.metrics import roc_auc_score

    rows = []
    for name in ("cardio", "ionosphere", "mnist"):
        file, figures = loadmat(data / f"matrices/{name}.mat"), []
        for seed in range(splits):
            values, is_odd = file["X"].astype(np.float32), file["y"].ravel() == 1
            known = np.random.default_rng(seed).permutation(np.flatnonzero(~is_odd))[::2]
            train, test, is_odd = values[known], np.delete(values, known, 0), np.delete(is_odd, known)
            forest = -IsolationForest(random_state=seed).fit(train).score_samples(test)
            results = sparsecli.detect(test, train=train), sparsecli.detect(test, sparsecli.learn_dict(train))
            areas = [roc_auc_score(is_odd, scores) for scores in (forest, *(each.scores for each in results))]
            figures.append([*areas, *(each.flags[~is_odd].mean() for each in results)])
        rows.append((name, *np.mean(figures, axis=0)))
    rows.append(("mean", *np.mean([row[1:] for row in rows], axis=0)))
    rows.append(("target", "", "above the forest", "above the forest", 0.01, 0.01))
    method = f"Default options, trained on half the normal rows; the mean of {splits} random splits."
    header = ("Set", "AUC, isolation forest", "`--train`", "`-d`", "False alarms, `--train`", "`-d`")
    table("Detection: ODDS", method, header, rows)


def hum(seconds, random):
    """Five harmonics and a whine, drifting in pitch and loudness, under hiss."""
    time = np.arange(seconds * RATE) / RATE
    turns = 2 * np.pi * (49.7 * time + 0.1 * np.sin(1.3 * time + random.uniform(0, 6)))
    tones = sum(0.3 / k * np.sin(k * turns + k) for k in range(1, 6)) + 0.05 * np.sin(23.17 * turns)
    return (tones * (1 + 0.1 * np.sin(2 * time)) + random.normal(0, HISS, len(time))).astype(np.float32)


def machine():
    random = np.random.default_rng(0)
    normal, sound = hum(30, random), hum(120, random)
    starts = np.arange(400) * 2400 + random.integers(0, 1500, 400)
    lengths = np.where(np.arange(400) % 2, random.integers(8, 400, 400), 1)
    for start, length in zip(starts, lengths, strict=True):
        if length == 1:
            sound[start] += random.choice([-8, 8]) * HISS
        else:
            sound[start : start + length] = 0
    rows = []
    for name, detect in {
        "`--train`": lambda: sparsecli.detect(sound, train=normal, window=WINDOW),
        "`learn-dict`, then `-d`": lambda: sparsecli.detect(
            sound, sparsecli.learn_dict(normal, window=WINDOW)
        ),
    }.items():
        seconds, result = timed(detect)
        touches = (result.offsets[:, None] < starts + lengths) & (result.offsets[:, None] + WINDOW > starts)
        found, false_alarms = touches[result.flags].any(axis=0), result.flags[~touches.any(axis=1)].mean()
        rows.append(
            (
                name,
                *(f"{share:.1%}" for share in (found[::2].mean(), found[1::2].mean(), false_alarms)),
                seconds,
            )
        )
    method = (
        "Trained on 30 s at 8 kHz, in windows of 128. Two other minutes get 200 clicks of one sample, "
        "8 times the hiss and a third of the hum, and 200 dropouts of 1 to 50 ms. "
        "One counts as found if a window over it is flagged."
    )
    header = ("Detector", "Clicks found", "Dropouts found", "False alarms", "Seconds")
    table("Detection: a machine's hum", method, header, [*rows, ("target", "95%", "95%", "1%", "")])


if __name__ == "__main__":
    options = arguments(__doc__)
    if options.data:
        classification(options.data)
        tables(options.data)
    machine()
