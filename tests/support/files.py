"""A frame as it comes back from the files that users save."""

import io

import pandas as pd


def through(write, read):
    def convert(frame):
        file = io.BytesIO()
        write(frame, file)
        file.seek(0)
        return read(file)

    return convert


SAVED = {
    "stata": through(lambda d, file: d.to_stata(file, write_index=False), pd.read_stata),
    "excel": through(lambda d, file: d.to_excel(file, index=False), pd.read_excel),
}
