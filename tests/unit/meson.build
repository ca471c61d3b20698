unit_sources = files(
  'bitstream_test.cpp',
  'cabac_test.cpp',
  'convert_test.cpp',
  'deblock_test.cpp',
  'device_test.cpp',
  'filters_test.cpp',
  'ingest_rig.cpp',
  'ingest_test.cpp',
  'occupancy_test.cpp',
  'planning_test.cpp',
  'primitives_test.cpp',
  'rate_control_test.cpp',
  'standard_test.cpp',
  'worker_pool_test.cpp',
)

unit_tests = executable('unit-tests', unit_sources, dependencies: test_dependencies, override_options: test_options)
test('unit', unit_tests, protocol: 'gtest', timeout: 600)
