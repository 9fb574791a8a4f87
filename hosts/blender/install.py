"""Installs, removes or inspects the add-on in the Blender that runs this: blender -b --python install.py -- ACTION

The add-on's folder lies beside this file. The last line printed is the outcome.
"""

import shutil
import sys
from pathlib import Path

import addon_utils
import bpy

MODULE = "vantage_bridge"

if bpy.app.version < (3, 4):
    raise RuntimeError(f"the add-on needs Blender 3.4 or later, and this is {bpy.app.version_string}")

target = Path(bpy.utils.user_resource("SCRIPTS", path="addons"), MODULE)
was_enabled = MODULE in bpy.context.preferences.addons


def change(enable: bool) -> None:
    if was_enabled:
        addon_utils.disable(MODULE, default_set=True)
    if target.is_symlink():
        target.unlink()
    elif target.exists():
        shutil.rmtree(target)
    if enable:
        shutil.copytree(Path(__file__).with_name(MODULE), target)
        bpy.utils.refresh_script_paths()
        if not addon_utils.enable(MODULE, default_set=True):
            raise RuntimeError("Blender could not enable the add-on")
    if enable != was_enabled and "FINISHED" not in bpy.ops.wm.save_userpref():
        raise RuntimeError("Blender could not save its preferences")


if sys.argv[-1] == "inspect":
    was_there = was_enabled  # The caller looks at the folder itself.
else:
    was_there = was_enabled or target.exists()
    change(enable=sys.argv[-1] == "install")
print(f"\nvantage-mcp\t{bpy.app.version_string}\t{was_there}\t{target}")
