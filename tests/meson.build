gtest_main_dep = dependency('gtest_main', required: get_option('tests'), include_type: 'system')
gmock_dep = dependency('gmock', required: get_option('tests'), include_type: 'system')
test_dependencies = [cudah264_dep, gtest_dep, gtest_main_dep, gmock_dep]

# The time goes in the encoder, and GoogleTest is slow to parse and to optimise. So a program's files are compiled
# as one, and their private names must differ.
as_one_file = ['unity=on', 'unity_size=100']
test_options = as_one_file + 'optimization=0'

# Where tests find the plugin. A registry of the build's own leaves the user's alone.
test_environment = environment()
test_environment.set('GST_PLUGIN_PATH', meson.project_build_root() / 'gst')
test_environment.set('GST_REGISTRY', meson.current_build_dir() / 'registry.bin')
# What malloc keeps for each thread would look like a leak where there are many cores.
test_environment.set('GLIBC_TUNABLES', 'glibc.malloc.tcache_count=0')

subdir('api')
subdir('common')
subdir('cuda')
subdir('conformance')
if have_nvenc
  subdir('nvenc')
endif
if have_gst
  subdir('gst')
  subdir('failure')
endif
