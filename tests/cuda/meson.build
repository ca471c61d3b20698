# Unit tests of cuda/.
cuda_test_sources = files(
  'convert_test.cpp',
  'deblock_test.cpp',
  'device_test.cpp',
  'filters_test.cpp',
  'ingest_rig.cpp',
  'ingest_test.cpp',
  'occupancy_test.cpp',
  'primitives_test.cpp',
  'tensor_test.cpp',
)

cuda_tests = executable('cuda-tests', cuda_test_sources, dependencies: test_dependencies, override_options: test_options)
test('cuda', cuda_tests, protocol: 'gtest', timeout: 600)
