"""Each real CLI reads an attached file with its own tool, in its default permission mode."""

import base64
import json

from tests.agents.homes import on_all_clis
from tests.agents.situations import reads
from tests.agents.steps import Call, Run, Say

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="  # noqa: E501


@on_all_clis
def test_a_text_and_an_image_reach_the_model_without_a_dialog(crew, model, tmp):
    (tmp / "crash.log").write_text("Segfault in the frobnicator\n")
    (tmp / "shot.png").write_bytes(base64.b64decode(PIXEL))

    def read(name):
        def step(_):
            path = str(crew.until(lambda: crew.sandbox) / ".gt-attachments" / name)
            if crew.cli != "codex":
                return reads(crew.cli, path)
            return Call("view_image", {"path": path}) if "png" in name else Run(f"cat '{path}'")

        return step

    model.script(read("crash.log"), read("shot.png"), Say("Seen."))
    crew.sling("Mend the crash.", f"--attach={tmp}/crash.log", f"--attach={tmp}/shot.png")
    crew.until(lambda: "Seen." in crew.screen())

    sent = json.dumps([request.body for request in model.requests])
    # Qwen converts an image. Copilot opens it, but sends no image to a provider of one's own.
    image = {"qwen": "data:image/jpeg;base64,/9j/", "copilot": "Viewed image file successfully"}
    assert "Segfault in the frobnicator" in sent and image.get(crew.cli, PIXEL[:20]) in sent
