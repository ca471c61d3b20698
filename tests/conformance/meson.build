# Streams checked against independent decoders.
conformance_sources = files(
  'content.cpp',
  'decode_test.cpp',
  'decoders.cpp',
  'dispatcher_test.cpp',
  'encoding.cpp',
  'entropy_test.cpp',
  'equality_test.cpp',
  'high_444_test.cpp',
  'hrd_model.cpp',
  'hrd_test.cpp',
  'loss_test.cpp',
  'memory_test.cpp',
  'rate_test.cpp',
  'screen_test.cpp',
  'sharing_test.cpp',
  'simulated_gpu.cpp',
)

openh264_dep = dependency('openh264', required: get_option('tests'), include_type: 'system')
if openh264_dep.found()
  conformance_tests = executable(
    'conformance-tests',
    conformance_sources,
    include_directories: '../../common/api',
    dependencies: [test_dependencies, openh264_dep],
    override_options: test_options,
  )
  test('conformance', conformance_tests, protocol: 'gtest', timeout: 1800)
endif
