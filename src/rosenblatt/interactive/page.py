"""One visitor's page: what each control does, and when the views are redrawn."""

from dataclasses import replace
from functools import partial
from importlib.resources import files
from math import floor, log10
from typing import Any

import numpy as np
from bokeh.document import Document
from bokeh.events import DoubleTap, PressUp, Tap
from bokeh.models import Button, CustomJS, Div, InlineStyleSheet

from rosenblatt.interactive import texts
from rosenblatt.interactive.controls import Controls, menu
from rosenblatt.interactive.diagram import NetworkView
from rosenblatt.interactive.problem import Problem
from rosenblatt.interactive.run import Run
from rosenblatt.interactive.settings import LESSONS, SPEEDS, Lesson, Settings, Speed
from rosenblatt.interactive.shading import Shader
from rosenblatt.interactive.table import Table
from rosenblatt.interactive.views import CurveView, DataView

# Training's share of a frame, however many steps the speed asks for.
_TRAINING_SECONDS = 0.015
# Frames that may be on their way. A slow browser or a hidden tab then slows the training too,
# and Pause never waits behind a queue.
_MOST_UNDRAWN = 2
# Numbers that change faster than this cannot be read, so the curves and scores wait.
_SCORE_MILLISECONDS = 200
_EXPLAIN = -1
_OWN_EXPERIMENT = "Press Play, turn a knob, and watch. Or pick a lesson above."


class Page:
    """Fills a Bokeh document. Every model in ``parts`` has its place in ``page.html``."""

    def __init__(self, document: Document, table: Table | None) -> None:
        self._document, self._table, complaint = document, table, ""
        try:
            self.controls = Controls(table, self._changed)
        except ValueError as error:
            complaint = f"Your table cannot be used. {error} The made-up data still works."
            self._table, self.controls = None, Controls(None, self._changed)
        self._picture, self._curves, self._network = DataView(), CurveView(), NetworkView()
        self._lesson: Lesson | None = None
        self._added: tuple[tuple[float, float, int], ...] = ()
        self._chosen: int | None = None
        self._ticker: Any = None
        self._usable = False
        self.parts: dict[str, Any] = self.controls.widgets | self._buttons() | self._texts()
        self.parts |= {"picture": self._picture.plot, "network": self._network.plot}
        self.parts |= {"losses": self._curves.losses, "mistakes": self._curves.mistakes}
        self._listen()
        self.parts["complaint"].update(
            text=texts.message(complaint, "bad"), css_classes=["complaint"]
        )
        if self._table is None:
            self._teach(LESSONS[0])
        else:
            self.controls.write(Settings("table"))
            self._changed("data")
        self._publish()

    @property
    def playing(self) -> bool:
        return self._ticker is not None

    @property
    def _speed(self) -> Speed:
        return SPEEDS[self.parts["speed"].value]

    def _buttons(self) -> dict[str, Any]:
        actions = {
            "play": ("Play", lambda: self._play(not self.playing)),
            "step": ("One step", lambda: self._by_hand(1)),
            "whole_pass": ("One pass", lambda: self._by_hand(self._rest_of_pass())),
            "reset": ("Reset", self._reset),
            "clear": ("Remove added points", self._clear),
        }
        for at, lesson in enumerate(LESSONS):
            actions[f"lesson{at}"] = (f"{at + 1}. {lesson.title}", partial(self._teach, lesson))
        parts: dict[str, Any] = {}
        for name, (label, action) in actions.items():
            parts[name] = Button(label=label)
            parts[name].on_click(lambda _, action=action: action())
        parts["play"].button_type = "primary"
        shadings = [("probabilities", "Probabilities"), ("regions", "Regions")]
        parts["shade"], parts["click"] = menu("Shading", shadings), menu("Clicking the picture", [])
        parts["speed"] = menu(
            "Speed, at most", ((key, speed.label) for key, speed in SPEEDS.items())
        )
        parts["speed"].value = "pass"
        return parts

    def _texts(self) -> dict[str, Any]:
        names = ("complaint", "teaching", "message", "status", "legend", "arithmetic", "code")
        return {name: Div(disable_math=True) for name in names}

    def _listen(self) -> None:
        # Bokeh has other names for a click that comes soon after another, or lasts a while.
        for click in (Tap, DoubleTap, PressUp):
            self._picture.plot.on_event(click, self._clicked)
        for name in ("shade", "speed"):
            self.parts[name].on_change("value", lambda attr, old, new: self._play(self.playing))
        # The browser copies each frame's number back once it has drawn that frame.
        self._sent, self._drawn = self.parts["status"], self.parts["play"]
        self._sent.tags, self._drawn.tags = [0], [0]
        echo = "const tags = cb_obj.tags; requestAnimationFrame(() => { drawn.tags = tags })"
        self._sent.js_on_change("tags", CustomJS(args={"drawn": self._drawn}, code=echo))

    def _publish(self) -> None:
        folder = files("rosenblatt.interactive")
        sheet = InlineStyleSheet(css=(folder / "widgets.css").read_text("utf-8"))
        for name, part in self.parts.items():
            part.update(name=name, margin=0, stylesheets=[sheet])
            if not name.startswith("lesson"):
                part.sizing_mode = "stretch_width"
            self._document.add_root(part)
        self._document.title = "Rosenblatt playground"
        self._document.template = (folder / "page.html").read_text("utf-8")
        self._document.template_variables["lessons"] = len(LESSONS)

    def _teach(self, lesson: Lesson) -> None:
        self._stop_ticking()
        self._added, self._usable = (), False  # nothing is drawn until the new run is ready
        self.controls.write(lesson.settings)
        self.parts["speed"].value = lesson.speed
        self._show_lesson(lesson)
        self._restart()

    def _show_lesson(self, lesson: Lesson | None) -> None:
        self._lesson = lesson
        self.parts["teaching"].text = f"<p>{lesson.text if lesson else _OWN_EXPERIMENT}</p>"
        for at, each in enumerate(LESSONS):
            self.parts[f"lesson{at}"].button_type = "success" if each is lesson else "default"

    def _changed(self, name: str) -> None:
        if name in ("data", "across", "up"):
            self._added = ()
        if name in ("data", "model"):
            self._show_lesson(None)
        self._restart()

    def _reset(self) -> None:
        self._stop_ticking()
        self._restart()

    def _clear(self) -> None:
        self._added = ()
        self._restart()

    def _restart(self) -> None:
        """Begin a run from the present settings. Play carries on, if it was on."""
        try:
            settings = replace(self.controls.read(), added=self._added)
            self.run = Run(Problem(settings, self._table), settings)
        except ValueError as error:
            self._stop_ticking()
            self._allow(False)
            self.parts["message"].text = texts.message(str(error), "bad")
            return
        problem, self._chosen = self.run.problem, None
        self._allow(True)
        self._shader = Shader(problem)
        self._picture.show_problem(problem)
        self._curves.show_problem(self.run)
        self._network.show_problem(self.run)
        self.parts["legend"].text = texts.legend(self.run)
        self.parts["clear"].visible = bool(self._added)
        self.parts["shade"].visible = bool(problem.class_names) and not self.run.perceptron
        adding = [f"Adds to {name}" for name in problem.class_names]
        adding += ["Adds a point"] * problem.curve
        click = self.parts["click"]
        click.options = [(_EXPLAIN, "Explains a point"), *enumerate(adding)]
        click.value = click.value if click.value in range(len(adding)) else _EXPLAIN
        self._draw()

    def _allow(self, usable: bool) -> None:
        """Settings that make no run leave the last one on show, greyed out."""
        self._usable = usable
        for name in ("play", "step", "whole_pass"):
            self.parts[name].disabled = not usable
        for name in ("picture", "network", "losses", "mistakes", "status", "arithmetic", "code"):
            self.parts[name].css_classes = [] if usable else ["stale"]

    def _clicked(self, tap: Any) -> None:
        if not self._usable:
            return
        problem, position = self.run.problem, self.parts["click"].value
        place, limits = np.array([tap.x, tap.y], float), problem.plane.limits
        if not ((limits[:, 0] <= place) & (place <= limits[:, 1])).all():
            return
        if position == _EXPLAIN:
            self._chosen = problem.nearest(*place)
            self._stop_ticking()
            self._draw("That point's arithmetic is further down the page.")
        else:
            # To about a pixel, so that the shown code stays short.
            digits = [3 - floor(log10(span)) for span in np.ptp(limits, axis=1)]
            across, up = map(round, place.tolist(), digits, strict=True)
            self._added += ((across, up, position),)
            self._restart()

    def _play(self, playing: bool) -> None:
        self._stop_ticking()
        if playing and self._usable:
            self._ticker = self._document.add_periodic_callback(self.tick, self._speed.milliseconds)
            self.parts["play"].label = "Pause"
        self._draw()

    def _stop_ticking(self) -> None:
        if self.playing:
            self._document.remove_periodic_callback(self._ticker)
        self._ticker, self.parts["play"].label = None, "Play"

    def _rest_of_pass(self) -> int:
        return -self.run.steps % len(self.run.batches) or len(self.run.batches)

    def _by_hand(self, steps: int) -> None:
        self.run.advance(steps)
        self._play(False)

    def tick(self) -> None:
        """Train for one frame of play, and draw it."""
        if not self.playing or self._sent.tags[0] - self._drawn.tags[0] >= _MOST_UNDRAWN:
            return
        run, per_pass = self.run, len(self.run.batches)
        steps = self._speed.passes * per_pass or 1
        end = self._lesson.passes * per_pass if self._lesson else 0
        left = end - run.steps
        run.advance(min(steps, left) if left > 0 else steps, _TRAINING_SECONDS)
        paused = left > 0 and run.steps == end
        if paused or run.diverged or run.converged:
            self._stop_ticking()
        self._sent.tags = [self._sent.tags[0] + 1]
        self._draw(f"Paused after {end // per_pass} passes. Press Play to go on." if paused else "")

    def _draw(self, note: str = "") -> None:
        if not self._usable:
            return
        run, parts, playing = self.run, self.parts, self.playing
        with np.errstate(all="ignore"):  # a diverging network overflows
            surface = self._shader.surface(run, parts["shade"].value == "probabilities")
            self._network.show(run, self._shader.responses(run))
        self._picture.show_surface(surface)
        point = int(run.next_batch[0]) if self._chosen is None else self._chosen
        stepwise = len(run.batches) > 1 and (not playing or not self._speed.passes)
        self._picture.mark(run.next_batch if stepwise else [], [] if playing else [point])
        every = max(1, _SCORE_MILLISECONDS // self._speed.milliseconds)
        if not playing or self._sent.tags[0] % every == 0:
            self._curves.show(run)
            parts["status"].text = texts.status(run)
        parts["message"].text = texts.outcome(run) or texts.message(note, "plain")
        for name in ("arithmetic", "code"):
            parts[name].css_classes = ["stale"] if playing else []
        if not playing:
            parts["arithmetic"].text = texts.arithmetic(run, point, self._chosen is not None)
            parts["code"].text = texts.code(run)
