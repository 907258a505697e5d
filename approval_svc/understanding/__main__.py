"""`python -m approval_svc.understanding` fetches the models now, and not at the first job."""

import sys

from approval_svc.settings import ModelSettings
from approval_svc.understanding import tasks

if __name__ == "__main__":
    try:
        tasks.load_models(settings := ModelSettings())
    except tasks.Unavailable as cause:
        sys.exit(f"Not ready: {cause}.")
    print(f"The models are ready. Those that were fetched are in {settings.models_dir}.")
