"""Keeps a model that nobody asked for from downloading. It lasts as long as the process."""

import os
import re
import socket
import sys
from typing import Any

_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname")
_SENDS = ("socket.connect", "socket.sendto", "socket.sendmsg")
_LAUNCHES = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn")
_DOWNLOADER = re.compile(
    r"\w://|\b(wget|curl|gdown|aria2c|scp|rsync|gsutil|aws|kaggle|huggingface-cli|hf download"
    r"|git\W+(clone|fetch|pull|lfs|submodule)|(pip3?|conda|uv)\W+(install|download|add))\b"
)


class DownloadRefused(RuntimeError):
    """Not an OSError, which HTTP clients would retry."""


def forbid_downloads() -> list[str]:
    """Refuses downloads from now on. Gives a list that fills with what was refused."""
    refused: list[str] = []

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if place := _destination(event, arguments):
            refused.append(place)
            raise DownloadRefused(f"tslint lets no discovered model reach the network ({place})")

    # These libraries download through native code, which no audit hook sees.
    os.environ.update(HF_HUB_OFFLINE="1", TRANSFORMERS_OFFLINE="1", WANDB_MODE="disabled")
    sys.addaudithook(audit)
    return refused


def _destination(event: str, arguments: tuple[Any, ...]) -> str | None:
    if event in _LOOKUPS and arguments[0]:
        return str(arguments[0])
    if event in _SENDS and arguments[0].family in (socket.AF_INET, socket.AF_INET6):
        return str(arguments[1][0]) if arguments[1] else None
    if event in _LAUNCHES:
        words = arguments[1] if event == "subprocess.Popen" else arguments[:2]
        command = " ".join(map(str, words)) if isinstance(words, list | tuple) else str(words)
        return f"{command:.80}" if _DOWNLOADER.search(command) else None
    return None
