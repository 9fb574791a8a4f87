"""Does one job: blender --background --python main.py -- FOLDER"""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parent.parent))
    from vantage_render import final, previews, snapshot
    from vantage_render.job import Job

    job = Job(Path(sys.argv[-1]))
    job.run({"render": final.render, "snapshot": snapshot.render, "convert": previews.convert}[job.plan["kind"]])
    os._exit(0)  # Blender would take seconds to free a large scene.
