# The C API, through the shared library. test_*.py here runs the example, under pytest.
api_tests = executable(
  'api-tests',
  'calls_test.cpp',
  'lossless_test.cpp',
  'random_calls_test.cpp',
  'time_test.cpp',
  include_directories: root_include,
  dependencies: [cudah264_shared_dep, gtest_dep, gtest_main_dep, gmock_dep, threads_dep],
  override_options: test_options,
)
test('api', api_tests, protocol: 'gtest', timeout: 1800)
