"""Settings for a test that interrupts a short training, which a fast machine would finish first.

Until it has been resumed, the script takes a second over each step past the first 30%.
"""

_PRELUDE = """
import time, runyard

def _crawl(done, total, progress=runyard.progress):
    progress(done, total)
    if done > 0.3 * total:
        time.sleep(1)

if not runyard.last_checkpoint():
    runyard.progress = _crawl
"""
SLOW_UNTIL_RESUMED = {
    "bootstrap": 'bash bootstrap.sh && echo "$PRELUDE" | cat - train.py > slowed && mv slowed train.py',
    "env": {"PRELUDE": _PRELUDE},
}
