"""`--completion`: a shell's script that completes options, their values and the names of devices."""

import argparse

import shtab

from offlens.cli.arguments import OneOf, make_parser
from offlens_devices import device_names

_PATHS = {"DIR": shtab.DIRECTORY, **dict.fromkeys(("FILE", "CSV", "PATH", "RESULTS"), shtab.FILE)}
# Bash makes a word of the `=` in `--config=a100`, which shtab's function would take for the value.
_AFTER_EQUALS = """
_offlens() {
  local word given=("${COMP_WORDS[@]:0:COMP_CWORD}") last=${COMP_WORDS[COMP_CWORD]#=} COMP_WORDS=()
  for word in "${given[@]}"; do [ "$word" = = ] || COMP_WORDS+=("$word"); done
  local COMP_CWORD=${#COMP_WORDS[@]}
  COMP_WORDS+=("$last")
  _shtab_offlens
}
complete -o bashdefault -F _offlens offlens"""


def completion_script(shell: str) -> str:
    parser = make_parser()
    parser.add_argument("program", nargs=argparse.REMAINDER, metavar="FILE")
    for action in parser._actions:
        if isinstance(action.type, OneOf):
            action.choices = action.type.choices
        elif action.metavar == "DEVICE" or action.dest == "devices":
            action.choices = device_names()
        elif action.metavar in _PATHS or action.dest == "compare":
            vars(action)["complete"] = _PATHS.get(str(action.metavar), shtab.FILE)
    script = shtab.complete(parser, shell)
    return script + _AFTER_EQUALS if shell == "bash" else script
