"""Gives Blender's Python wheel the part of Blender's command line that the product and its tests use.

The wheel is all of Blender but its window and its program. As in Blender, the arguments take effect in order.
"""

import atexit
import os
import runpy
import sys
import traceback

import bpy


def main() -> int:
    arguments = iter(sys.argv[1:])
    status_after_error = 0
    if "--factory-startup" not in sys.argv and os.path.exists(
        bpy.utils.user_resource("CONFIG", path="userpref.blend")
    ):
        bpy.ops.wm.read_userpref()
    for argument in arguments:
        try:
            if argument == "--":
                break
            if argument == "--python-exit-code":
                status_after_error = int(next(arguments))
            elif argument in {"-P", "--python"}:
                runpy.run_path(next(arguments), run_name="__main__")
            elif argument == "--python-expr":
                exec(next(arguments), {"__name__": "__main__"})  # noqa: S102
            elif argument in {"-y", "--enable-autoexec", "-Y", "--disable-autoexec"}:
                bpy.context.preferences.filepaths.use_scripts_auto_execute = (
                    argument in {"-y", "--enable-autoexec"}
                )
            elif not argument.startswith("-"):
                bpy.ops.wm.open_mainfile(filepath=os.path.abspath(argument))
            elif argument not in {
                "-b",
                "--background",
                "--factory-startup",
                "-noaudio",
            }:
                sys.exit(f"the wheel's stand-in for Blender does not take {argument}")
        except Exception:  # noqa: BLE001
            traceback.print_exc()
            if status_after_error:
                return status_after_error
    return 0


# The wheel can wait forever for one of its threads while Python exits, so that part of the exit is skipped.
status = main()
atexit._run_exitfuncs()
sys.stdout.flush()
os._exit(status)
