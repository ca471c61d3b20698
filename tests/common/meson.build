# Unit tests of common/.
common_test_sources = files(
  'bitstream_test.cpp',
  'cabac_test.cpp',
  'fork_test.cpp',
  'monitor_test.cpp',
  'planning_test.cpp',
  'rate_control_test.cpp',
  'references_test.cpp',
  'scheduling_test.cpp',
  'settings_test.cpp',
  'standard_test.cpp',
  'worker_pool_test.cpp',
)

common_tests = executable('common-tests', common_test_sources, dependencies: test_dependencies, override_options: test_options)
test('common', common_tests, protocol: 'gtest', timeout: 1800)
