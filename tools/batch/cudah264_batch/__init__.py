"""Transcodes a library of video files to MP4 on Ray, with the file encoder of the cudah264 package."""
