"""Rebuild the screen's shipped reference. With --retrain, train its networks anew too."""

import sys

from stressrnn.screening.building import rebuild_shipped

rebuild_shipped(retrain="--retrain" in sys.argv)
