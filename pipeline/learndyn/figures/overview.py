from pathlib import Path

import xarray as xr


def save_overview(tree: xr.DataTree, folder: Path) -> list[Path]:
    return []
