"""Writes new random secrets to the .env file beside compose.yaml. An existing file is kept: the data depends on it."""

import base64
import os
import secrets
import sys
from pathlib import Path

path = Path(__file__).with_name(".env")
if path.exists():
    print(f"Keeping {path}.")
    sys.exit()
os.umask(0o077)
path.write_text(
    f"POSTGRES_PASSWORD={secrets.token_hex(24)}\n"
    f"AIRFLOW_JWT_SECRET={secrets.token_hex(32)}\n"
    f"AIRFLOW_SECRET_KEY={secrets.token_hex(32)}\n"
    f"AIRFLOW_FERNET_KEY={base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()}\n"
)
print(f"Wrote {path}.")
