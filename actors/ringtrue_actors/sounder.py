"""Runs the VAD once for all the calls that ask for it in one turn of the event loop."""

import asyncio

from ringtrue.audio.vad import Sounding, sound_out

# Under a tenth of a second's work. Then others get a turn, such as the renewal of the leases.
_MOST_FRAMES = 1024


class Sounder:
    def __init__(self) -> None:
        self._waiting: list[tuple[Sounding, asyncio.Future[None]]] = []

    async def answer(self, sounding: Sounding) -> None:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_some)
        self._waiting.append((sounding, answered := loop.create_future()))
        await answered

    def _answer_some(self) -> None:
        count = frames = 0
        while count < len(self._waiting) and frames < _MOST_FRAMES:
            count, frames = count + 1, frames + len(self._waiting[count][0].frames)
        batch = [each for each in self._waiting[:count] if not each[1].cancelled()]
        del self._waiting[:count]
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._answer_some)
        try:
            sound_out([sounding for sounding, _ in batch])
        except Exception as error:  # or they would wait for ever
            for _, answered in batch:
                answered.set_exception(error)
        else:
            for _, answered in batch:
                answered.set_result(None)
