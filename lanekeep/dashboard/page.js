"use strict";
// Whatever comes from the server is shown with textContent, so that a name stays text.
const TRACE_S = 20, MAX_TRAIL = 6000, KEY_LOCK_PER_S = 1.2;
const WATCH_MS = 50, STALE_MS = 1000, REPEAT_MS = 250, CONFIRM_MS = 500;
const $ = id => document.getElementById(id);
const colour = name => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const clamp = value => Math.max(-1, Math.min(1, value));
const text = (id, words) => { if ($(id).textContent !== words) $(id).textContent = words; };  // or a screen reader repeats it
const press = (element, down) => element.setAttribute("aria-pressed", down);
let facts = {}, view = null, wheel = "free", history = [], trail = [], saliencyShows = true;

// A socket that gets one answer for each message. A stalled link never closes by itself, so a silent one is replaced.
class Link {
  constructor(path, patienceMs, first, onAnswer, onLoss = () => {}) {
    Object.assign(this, {path, patienceMs, first, onAnswer, onLoss, answeredAt: performance.now()});
    this.open();
  }

  open() {
    const socket = this.socket = new WebSocket(`ws://${location.host}/${this.path}${location.search}`);
    this.unanswered = 0;
    this.waitingSince = performance.now();
    socket.onopen = () => this.send(this.first());
    socket.onclose = () => this.drop(1000);
    socket.onmessage = event => {
      this.answeredAt = performance.now();
      this.waitingSince = --this.unanswered ? this.answeredAt : null;
      this.onAnswer(JSON.parse(event.data));
    };
  }

  send(message) {
    if (this.socket.readyState !== WebSocket.OPEN) return;
    this.socket.send(message);
    this.unanswered++;
    this.waitingSince ??= performance.now();
  }

  drop(pauseMs) {
    Object.assign(this.socket, {onopen: null, onclose: null, onmessage: null}).close();
    this.waitingSince = null;
    this.onLoss();
    setTimeout(() => this.open(), pauseMs);
  }

  watch() {
    if (this.waitingSince !== null && performance.now() - this.waitingSince > this.patienceMs) this.drop(0);
  }

  get silent() { return performance.now() - this.answeredAt > STALE_MS; }
}

function tell(words) {
  text("note", words);
  $("note").hidden = false;
  clearTimeout(tell.timer);
  tell.timer = setTimeout(() => { $("note").hidden = true; }, 4000);
}

// Driving. Left and forward are positive.
const KEYS = {ArrowLeft: "left", KeyA: "left", ArrowRight: "right", KeyD: "right", ArrowUp: "up", KeyW: "up", ArrowDown: "down", KeyS: "down"};
const held = new Set();
let actions = [], touch = null, keySteer = 0, sampledAt = 0, padButtons = [], arming = null;
// Presses of Stop are numbered. Every message repeats the last one, on any new socket too, until the car confirms it.
const stops = {pressed: 0, confirmed: 0, since: 0, sentAt: 0};
const stopping = () => stops.confirmed < stops.pressed;
const gamepad = () => [...navigator.getGamepads?.() ?? []].find(Boolean);

function act(action) {
  // Nothing waits for the link to come back, when nobody may want it any more.
  if (stopping() || control.silent) tell("Not sent: the car has not answered yet.");
  else actions.push(action);
}

function forgetActions() {
  actions = [];
  clearTimeout(arming);
}

function stop() {
  forgetActions();
  if (stopping()) return;
  stops.pressed++;
  stops.since = performance.now();
  control.send(sample());  // at once, since the link may still carry in this direction
}

function readButtons() {
  const down = gamepad()?.buttons.map(button => button.pressed) ?? [], before = padButtons;
  const fresh = number => down[number] && before[number] === false;
  padButtons = down;
  if (fresh(1)) stop(); else if (fresh(9)) arm();
}

function sample() {
  const step = KEY_LOCK_PER_S * Math.min(performance.now() - sampledAt, 100) / 1000;
  sampledAt = performance.now();
  // A key is on or off, so the steering winds on while it is down, and back faster once it is up.
  const goal = held.has("left") - held.has("right"), rate = goal * keySteer >= 0 && goal ? step : 3 * step;
  keySteer += Math.max(-rate, Math.min(rate, goal - keySteer));
  let input = {steer: keySteer, speed: -held.has("down"), hold: held.size > 0};
  const pad = gamepad();
  if (pad && !input.hold && !keySteer) input = {steer: -clamp(pad.axes[0] ?? 0), speed: -clamp(pad.axes[1] ?? 0), hold: pad.buttons[4]?.pressed ?? false};
  input = touch ?? input;
  $("knob").style.left = `${50 - 45 * input.steer}%`;
  $("knob").style.top = `${50 - 35 * input.speed}%`;
  if (!stopping()) return JSON.stringify({...input, action: actions.shift() ?? null});
  stops.sentAt = performance.now();
  return JSON.stringify({...input, action: "stop", press: stops.pressed});
}

function takeControl() {
  act("take");
  if (facts.can_steer && view?.mode === "autopilot") act("dagger");
}

function arm() {
  if (!facts.real_car || wheel !== "free") return act("arm");
  act("take");
  clearTimeout(arming);
  if (actions.length) arming = setTimeout(() => act("arm"), 500);  // by then the guard has heard this page's heartbeat
}

function showWheel(now) {
  if (wheel === "yours" && now !== "yours") held.clear();
  wheel = now;
  text("take", {free: "Take control", yours: "Let go", taken: "Another page has it"}[wheel]);
  $("take").disabled = wheel === "taken";
  press($("take"), wheel === "yours");
  $("pad").hidden = !(facts.can_steer && wheel === "yours");
}

addEventListener("keydown", event => {
  if (event.code === "Space" || event.code === "Escape") stop();
  else if (!(event.code in KEYS && wheel === "yours" && facts.can_steer)) return;
  else held.add(KEYS[event.code]);
  event.preventDefault();
});
// Space must not also press the button that has the focus, which may be Arm.
addEventListener("keyup", event => { held.delete(KEYS[event.code]); if (event.code === "Space") event.preventDefault(); });
addEventListener("blur", () => { held.clear(); touch = null; });
$("pad").onpointerdown = event => { $("pad").setPointerCapture(event.pointerId); touch = {}; $("pad").onpointermove(event); };
$("pad").onpointermove = event => {
  const box = $("pad").getBoundingClientRect(), up = clamp(1 - 2 * (event.clientY - box.top) / box.height);
  // Most of the pad cruises, so that a thumb need only steer.
  if (touch) touch = {steer: clamp(1 - 2 * (event.clientX - box.left) / box.width), speed: up < -0.6 ? -1 : 0, hold: true};
};
$("pad").onlostpointercapture = () => { touch = null; };
for (const button of document.querySelectorAll("[data-action]")) button.onclick = () => act(button.dataset.action);
// A browser makes no click of a tap that slides, or of one beside another finger. So Stop acts as it is touched.
$("stop").onpointerdown = $("stop").onclick = stop;
for (const button of document.querySelectorAll("button:not(#stop)")) button.addEventListener("touchend", event => {
  const {clientX, clientY} = event.changedTouches[0];
  if (!event.touches.length || document.elementFromPoint(clientX, clientY) !== button) return;
  event.preventDefault();
  button.click();
});
$("take").onclick = () => wheel === "yours" ? act("release") : takeControl();
$("arm").onclick = arm;
$("record").onclick = () => act(view?.recording.active ? "end recording" : "record");

const control = new Link("control", 3000, sample, answer => {
  showWheel(answer.wheel);
  if (stopping() && answer.confirmed === stops.pressed) {
    stops.confirmed = stops.pressed;
    tell("The car has confirmed the stop.");
  } else if (answer.note) tell(answer.note);
  // Nobody watches a hidden page, so it must not keep the car going.
  if (document.hidden && wheel === "yours") control.drop(0);
  else if (!control.unanswered) control.send(sample());
}, () => { forgetActions(); showWheel("free"); });

// Showing.
let liveAt = performance.now();
const isStale = () => control.silent || performance.now() - liveAt > STALE_MS;

function pen(id) {
  const canvas = $(id), width = canvas.clientWidth, height = canvas.clientHeight, context = canvas.getContext("2d");
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  context.scale(devicePixelRatio, devicePixelRatio);
  context.lineCap = context.lineJoin = "round";
  const line = (points, stroke, thickness) => {  // a null lifts the pen
    context.beginPath();
    points.forEach((point, i) => point && (points[i - 1] ? context.lineTo(...point) : context.moveTo(...point)));
    Object.assign(context, {strokeStyle: stroke, lineWidth: thickness}).stroke();
  };
  return {width, height, line};
}

function trace(id, series, least, signed) {
  const {width, height, line} = pen(id), now = history.at(-1).at;
  const top = Math.max(least, ...series.flatMap(([value]) => history.map(each => Math.abs(value(each) ?? 0))));
  const y = value => signed ? height / 2 - value / top * (height / 2 - 3) : height - 2 - value / top * (height - 5);
  line([[0, y(0)], [width, y(0)]], colour("line"), 1);
  for (const [value, name] of series) {
    line(history.map(each => value(each) == null ? null : [width * (1 + (each.at - now) / TRACE_S), y(value(each))]), colour(name), 1.6);
  }
}

function drawMap() {
  const [x, y, yaw] = view.pose;
  $("where").hidden = !facts.route || x === null;
  if ($("where").hidden) return;
  const last = trail.at(-1), moved = last ? Math.hypot(x - last[0], y - last[1]) : Infinity;
  if (moved > facts.track_m / 4) trail = [...trail.slice(-MAX_TRAIL), ...(moved > 6 * facts.track_m ? [null] : []), [x, y]];
  const {width, height, line} = pen("map"), zoom = Math.min(width, height) / (28 * facts.lane_m);
  const place = point => point && [width / 2 + zoom * (point[0] - x), height / 2 - zoom * (point[1] - y)];
  line(facts.route.map(place), colour("calm"), Math.max(zoom * facts.lane_m, 7));
  line(trail.map(place), colour("left"), 2);
  const corner = (turn, reach) => [width / 2 + reach * Math.cos(yaw + turn), height / 2 - reach * Math.sin(yaw + turn)];
  line([corner(2.5, 6), corner(0, 7), corner(-2.5, 6)], colour("ink"), 3);
}

function showRecording({active, written, left, right}) {
  const percent = count => `${Math.round(100 * count / Math.max(written, 1))} %`;
  text("frames", active ? `${written.toLocaleString("en")} frames` : "Not recording");
  text("record", active ? "End" : "Record");
  text("bag", active ? view.bag : "");
  press($("record"), active);
  $("discard").disabled = !active;
  for (const [side, count] of [["left", left], ["right", right]]) {
    $(`${side}s`).style.width = percent(count).replace(" ", "");
    text(`${side}-words`, active ? `${percent(count)} ${side}` : "");
  }
}

function showDriver() {
  if (!view) return;
  const stopped = view.reason !== "none";
  $("banner").className = stopped ? "stopped" : view.phase;
  text("driver", isStale() ? "not live: this picture is old" : stopped ? `stopped: ${view.reason || "starting"}` : view.driver);
  $("arm").disabled = !stopped || stopping() || control.silent;
}

function show(next) {
  // A server that answers with the same old moment of a moving car is no more live than a silent one.
  if (next.time_s !== view?.time_s || next.reason !== "none") liveAt = performance.now();
  view = next;
  if (view.facts) {
    facts = view.facts;
    text("model", facts.model);
    $("sight").hidden = !facts.model;
    text("help", facts.can_steer
      ? "In control, steer with the arrow keys, the pad or a gamepad. Space stops the car, and so does leaving this page."
      : "To steer from here, start with --expert browser. Space stops the car.");
  }
  for (const id of ["camera", "input", "saliency"]) if (view[id] && $(id).src !== view[id]) $(id).src = view[id];
  text("saliency-words", view.input && !$("saliency").src && saliencyShows ? "This model has no saliency" : "What it looks at");
  showDriver();
  text("timer", view.stabilizing_s ? `stabilizing ${view.stabilizing_s.toFixed(1)} s` : "");
  const turn = view.hint === "auto" ? view.turn : view.hint;
  text("speed", `${{left: "↰ ", right: "↱ "}[turn] ?? ""}${view.speed_mps?.toFixed(facts.track_m < 0.5 ? 2 : 1) ?? "-"} m/s`);
  for (const button of $("modes").children) {
    press(button, button.dataset.action === view.mode);
    button.disabled = !facts.modes.includes(button.dataset.action);
  }
  for (const button of $("hints").children) press(button, button.dataset.action === `hint ${view.hint}`);
  showRecording(view.recording);

  const screen = pen("paths");
  for (const [name, stroke, thickness] of [["expert", "#ffc43dd0", 11], ["policy", "#3ddc97", 5]]) {
    screen.line((view.paths[name] ?? []).map(([x, y]) => [x * screen.width, y * screen.height]), stroke, thickness);
  }
  const at = performance.now() / 1000, {steering, offset_m, latency_ms} = view;
  history = [...history.filter(each => each.at > at - TRACE_S), {at, ...steering, offset_m, latency_ms}];
  const sided = (value, words) => value === null ? "not known" : `${words(Math.abs(value))}${Math.abs(value) < 0.005 ? "" : value > 0 ? " left" : " right"}`;
  text("steering-words", `Steering: ${sided(steering.applied, value => `${Math.round(100 * value)} %`)}`);
  text("offset-words", `Offset: ${sided(offset_m, value => `${value.toFixed(2)} m`)}`);
  text("latency-words", `Camera to command: ${latency_ms === null ? "not known" : `${latency_ms.toFixed(1)} ms`}`);
  trace("steering", [[each => each.applied, "calm"], [each => each.expert, "expert"], [each => each.policy, "policy"]], 0.2, true);
  trace("offset", [[each => each.offset_m, "left"]], facts.track_m / 5, true);
  trace("latency", [[each => each.latency_ms, "left"]], 10, false);
  drawMap();
}

new IntersectionObserver(([seen]) => { saliencyShows = seen.isIntersecting; }).observe($("sight"));
const wanted = () => saliencyShows ? "saliency" : "view";
// A hidden page gets no animation frames, so it stops asking.
const viewer = new Link("view", 10000, wanted, next => requestAnimationFrame(() => {
  if (!viewer.unanswered) viewer.send(wanted());
  show(next);
}));

function alarm() {
  if (stopping() && performance.now() - stops.since > CONFIRM_MS) {
    return "Stop is NOT confirmed, and the car may still be moving. This page keeps trying. Stop the car by other means.";
  }
  return control.silent ? "No answer from the car: the link has stalled, or the drive is over. Stop may not reach it." : "";
}

// On a timer, since a stalled link brings no event.
setInterval(() => {
  readButtons();
  control.watch();
  viewer.watch();
  if (control.silent) forgetActions();
  if (stopping() && performance.now() - stops.sentAt > REPEAT_MS) control.send(sample());
  const words = alarm();
  text("alarm", words);
  $("alarm").hidden = !words;
  $("alarm").classList.toggle("unstopped", stopping());
  document.body.classList.toggle("stale", isStale());
  showDriver();
}, WATCH_MS);
