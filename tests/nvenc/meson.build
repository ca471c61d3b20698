# A client of NVENC's API, on the CPU backend. test_*.py here run under pytest.
if openh264_dep.found()
  nvenc_tests = executable(
    'nvenc-tests',
    'calls_test.cpp',
    'streams_test.cpp',
    '../conformance/content.cpp',
    '../conformance/decoders.cpp',
    link_with: nvenc_library,
    dependencies: [test_dependencies, openh264_dep],
    override_options: test_options,
  )
  test('nvenc', nvenc_tests, protocol: 'gtest', timeout: 600)
endif
