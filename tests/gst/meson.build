# The element, through GStreamer: gst-check's harness under GoogleTest. The test_*.py files here run whole
# programs, under pytest.
executable(
  'property-reference',
  'property_reference.cpp',
  dependencies: [cudah264_shared_dep, gst_dep, gst_video_dep],
  include_directories: root_include,
)

gst_check_dep = dependency('gstreamer-check-1.0', required: get_option('tests'), include_type: 'system')
gst_parsers_dep = dependency('gstreamer-codecparsers-1.0', required: get_option('tests'), include_type: 'system')
if not gst_check_dep.found() or not gst_parsers_dep.found()
  subdir_done()
endif

element_tests = executable(
  'element-tests',
  '../glib_leaks.cpp',
  'endurance_test.cpp',
  'errors_test.cpp',
  'events_test.cpp',
  'gpu_test.cpp',
  'high_444_test.cpp',
  'input_test.cpp',
  'main.cpp',
  'muxers_test.cpp',
  'negotiation_test.cpp',
  'pictures.cpp',
  'properties_test.cpp',
  'rig.cpp',
  'streams.cpp',
  'timing_test.cpp',
  'webrtc_test.cpp',
  cpp_args: '-DGST_USE_UNSTABLE_API',
  include_directories: root_include,
  dependencies: [
    cpp.find_library('dl', required: false),
    gmock_dep,
    gst_app_dep,
    gst_check_dep,
    gst_parsers_dep,
    gst_video_dep,
    gtest_dep,
    threads_dep,
  ],
  override_options: test_options,
)

test('element', element_tests, args: '--gtest_filter=-WebRtc.*', protocol: 'gtest', env: test_environment, depends: plugin, timeout: 1800)
test(
  'webrtc',
  find_program('../loopback-only'),
  args: [element_tests, '--gtest_filter=WebRtc.*'],
  env: test_environment,
  depends: plugin,
  timeout: 600,
)
