"""The file encoder. PyAV reads, decodes and muxes, and the library encodes.

input_bytes, images, source        the input's packets
clock, length                      their times, and whether they are all there
reading, video                     the thread that reads ahead, and the frames that it gives
device, nvdec, decoding, pictures  how those are decoded and brought into one format
audio, subtitles, tags             what travels beside the video
muxing, destination                the output's container, and the file that holds it
properties, transcode, command     the whole job, and the `cudah264` command
"""
