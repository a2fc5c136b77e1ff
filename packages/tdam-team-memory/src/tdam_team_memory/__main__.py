"""Print the folder of the JavaScript module, for `npm install`."""

from pathlib import Path

print(Path(__file__).with_name("js"))
