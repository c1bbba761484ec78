#!/bin/sh
# Downloads a real project for the agents to work on, and uv, whose cache lies outside a project.
set -eu

folder=${1:?usage: install_project.sh FOLDER PIP}
pip=${2:?usage: install_project.sh FOLDER PIP}

rm -rf "$folder"
"$pip" download --quiet --no-deps --no-binary more-itertools --dest "$folder" more-itertools==10.8.0
"$pip" install --quiet --target "$folder/uv" uv==0.14.0
