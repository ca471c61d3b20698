# The example applications.
executable('encode_y4m', 'encode_y4m.c', dependencies: cudah264_shared_dep, override_options: 'c_std=c99')

if not have_gst
  subdir_done()
endif

# These find the element as any application does, through GStreamer.
executable('embed', 'embed.cpp', dependencies: [gst_app_dep, gst_video_dep])

gst_rtp_dep = dependency('gstreamer-rtp-1.0', include_type: 'system')
executable('rtp-recovery', 'rtp_recovery.cpp', dependencies: gst_rtp_dep)

gst_rtsp_server_dep = dependency('gstreamer-rtsp-server-1.0', required: false, include_type: 'system')
if gst_rtsp_server_dep.found()
  executable('rtsp-server', 'rtsp_server.cpp', dependencies: [gst_rtsp_server_dep, gst_video_dep])
endif

if have_gst_cuda
  executable(
    'draw-on-gpu',
    'draw_on_gpu.cpp',
    custom_target(input: 'draw_rings.cu', output: 'draw_rings.o', depfile: 'draw_rings.d', command: nvcc_command),
    cpp_args: '-DGST_USE_UNSTABLE_API',
    dependencies: [cudart_dep, gst_app_dep, gst_cuda_dep],
  )
endif
