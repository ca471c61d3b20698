# A program of its own, since it replaces operator new and links the element in.
if not openh264_dep.found()
  subdir_done()
endif

failure_tests = executable(
  'failure-tests',
  'failure_test.cpp',
  'faults.cpp',
  '../conformance/content.cpp',
  '../conformance/decoders.cpp',
  '../glib_leaks.cpp',
  dependencies: [element_dep, gmock_dep, gst_app_dep, gtest_dep, openh264_dep],
  override_options: test_options,
)
test('failure', failure_tests, protocol: 'gtest', timeout: 1800)
