project('sparsecli', 'c', 'cython', meson_version: '>=1.4', default_options: ['buildtype=release'])

python = import('python').find_installation(pure: false)
install_subdir('sparsecli', install_dir: python.get_install_dir(), exclude_files: ['core/kernels/meson.build'])
subdir('sparsecli/core/kernels')
