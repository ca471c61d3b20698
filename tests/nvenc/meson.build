# A client of NVENC's API, on the CPU backend. test_*.py here run under pytest.
if openh264_dep.found()
  nvenc_tests = executable(
    'nvenc-tests',
    'calls_test.cpp',
    'high_444_test.cpp',
    'streams_test.cpp',
    '../conformance/content.cpp',
    '../conformance/decoders.cpp',
    link_with: nvenc_library,
    include_directories: root_include,
    dependencies: [gtest_dep, gtest_main_dep, gmock_dep, openh264_dep, threads_dep],
    override_options: test_options,
  )
  test('nvenc', nvenc_tests, protocol: 'gtest', timeout: 1800)
endif
