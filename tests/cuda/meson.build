# Unit tests of cuda/.
cuda_test_sources = files(
  'commit_test.cpp',
  'convert_test.cpp',
  'deblock_test.cpp',
  'deinterlace_test.cpp',
  'device_test.cpp',
  'filters_test.cpp',
  'importance_test.cpp',
  'ingest_rig.cpp',
  'ingest_test.cpp',
  'measure_test.cpp',
  'memory_cache_test.cpp',
  'occupancy_test.cpp',
  'plain_coding.cpp',
  'polish_test.cpp',
  'prices_test.cpp',
  'primitives_test.cpp',
  'propose_test.cpp',
  'quantiser_test.cpp',
  'ranked_test.cpp',
  'search_test.cpp',
  'tensor_test.cpp',
  'tone_map_test.cpp',
)

cuda_tests = executable('cuda-tests', cuda_test_sources, dependencies: test_dependencies, override_options: test_options)
test('cuda', cuda_tests, protocol: 'gtest', timeout: 1800)
