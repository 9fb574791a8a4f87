#!/usr/bin/env bash
# Blender, with what it needs to draw without a graphics card, and a display for its window.
. "$(dirname "$0")/../lib.sh"

debian blender python3-numpy libgl1-mesa-dri libegl1 libegl-mesa0 libglx-mesa0 xvfb libxkbcommon0 libsm6 libxi6 libxrender1 libxfixes3

# wheel SERIES PYTHON VERSION: installs Blender's own build of itself as a Python module, from PyPI, with a program that runs it.
wheel() {
  conda "bpy-$1" "python=$2" pip
  once "bpy-$1-wheel" "$TOOLS/bpy-$1/bin/python" -m pip install -q --no-cache-dir --root-user-action=ignore "bpy==$3"
  { echo "#!$TOOLS/bpy-$1/bin/python" && cat scripts/setup/wheel_as_blender.py; } | install /dev/stdin "$TOOLS/bpy-$1/bin/blender"
}
wheel 5 3.13 5.3.1
wheel 4.5 3.11 4.5.18
