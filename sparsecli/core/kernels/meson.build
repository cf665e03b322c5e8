# Each kernel is translated to C once, then compiled for every tier and precision: see vector.pxd.
kernels = run_command(
  python, '-c', 'import sys; from pathlib import Path; print(*sorted(p.stem for p in Path(sys.argv[1]).glob("[a-z]*.pyx")))',
  meson.current_source_dir(),
  check: true,
).stdout().split()

tiers = {
  'baseline': {'max': '_mm_max_p', 'flags': ['-DVECTOR_BYTES=16']},
  'v3': {'max': '_mm256_max_p', 'flags': ['-DVECTOR_BYTES=32', '-march=x86-64-v3']},
  'v4': {'max': '_mm512_max_p', 'flags': ['-DVECTOR_BYTES=64', '-march=x86-64-v4', '-mprefer-vector-width=512']},
}
precisions = {
  'float32': {'suffix': 's', 'flags': ['-DKERNEL_REAL=float', '-DKERNEL_BITS=int32_t']},
  'float64': {'suffix': 'd', 'flags': ['-DKERNEL_REAL=double', '-DKERNEL_BITS=int64_t']},
}

is_x86 = host_machine.cpu_family() == 'x86_64'
checked = get_option('checked')
folder = 'sparsecli/core/kernels'
cython = [meson.get_compiler('cython').cmd_array(), '-3', '--shared=sparsecli.core.kernels._runtime']
directives = [
  '-X', 'boundscheck=@0@'.format(checked ? 'True' : 'False'),
  '-X', 'wraparound=False,cdivision=True,initializedcheck=False,auto_pickle=False,binding=False',
]
sanitizer = checked ? ['-fsanitize=address', '-g'] : []
shuffle = meson.get_compiler('c').get_id() == 'gcc' ? '__builtin_shuffle' : '__builtin_shufflevector'
flags = ['-fno-math-errno', '-fno-trapping-math', '-ffp-contract=fast', '-DVECTOR_SHUFFLE=' + shuffle] + sanitizer

# Cython's memoryview code, held once instead of in every module.
runtime = custom_target(output: '_runtime.c',
                        command: [cython[0], '-3', '--generate-shared=@OUTPUT@'])
python.extension_module('_runtime', runtime, override_options: ['optimization=1'], install: true, subdir: folder)
if is_x86
  python.extension_module('_cpu', '_cpu.pyx', install: true, subdir: folder)
endif

foreach kernel : kernels
  source = custom_target(input: kernel + '.pyx', output: kernel + '.c', depfile: kernel + '.c.dep',
                         command: [cython, directives, '-M', '-I', meson.project_source_root(),
                                   '@INPUT@', '-o', '@OUTPUT@'])
  foreach tier : is_x86 ? get_option('tiers') : ['baseline']
    foreach precision, types : precisions
      name = f'_@kernel@_@tier@_@precision@'
      variant = tiers[tier]['flags'] + types['flags'] + f'-DPyInit_@kernel@=PyInit_@name@'
      if is_x86
        variant += ['-include', 'immintrin.h', '-DHAS_VECTOR_MAX=1',
                    '-DVECTOR_MAX=' + tiers[tier]['max'] + types['suffix']]
      else
        variant += ['-DHAS_VECTOR_MAX=0', '-DVECTOR_MAX=']
      endif
      python.extension_module(name, source, c_args: flags + variant, link_args: sanitizer,
                              install: true, subdir: folder)
    endforeach
  endforeach
endforeach
