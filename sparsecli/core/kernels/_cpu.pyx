"""Which x86-64 levels this processor and its operating system can run."""

cdef extern from *:
    bint supports "__builtin_cpu_supports"(const char* feature)
    # The builtin takes literals only, so each one is declared as a name.
    const char* AVX2 '"avx2"'
    const char* FMA '"fma"'
    const char* BMI2 '"bmi2"'
    const char* AVX512F '"avx512f"'
    const char* AVX512BW '"avx512bw"'
    const char* AVX512CD '"avx512cd"'
    const char* AVX512DQ '"avx512dq"'
    const char* AVX512VL '"avx512vl"'


def levels():
    if not (supports(AVX2) and supports(FMA) and supports(BMI2)):
        return []
    if not (supports(AVX512F) and supports(AVX512BW) and supports(AVX512CD)
            and supports(AVX512DQ) and supports(AVX512VL)):
        return ["v3"]
    return ["v3", "v4"]
