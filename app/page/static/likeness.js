// Which small grey copies show one view, whatever their exposure.

import { GREY_SIZE } from "./thumbnails.js";

const [WIDTH, HEIGHT] = GREY_SIZE;
const REACH = 2;
const MOST_SHIFT = 3; // how far a hand-held frame may lie from another
const NEIGHBOURS = 7; // a bracket's files lie together, and a shoot has too many pairs to try all
const LEAST_STEP = 2;
const LEAST_EDGES = 100;
const LEAST_AGREEMENT = 0.85;

/** No exposure changes which of two neighbours is the lighter, unless it makes them equal. */
function edgesOf(grey) {
  return grey.flatMap((luma, i) =>
    [i % WIDTH < WIDTH - REACH ? grey[i + REACH] : luma, grey[i + REACH * WIDTH] ?? luma].map((other) =>
      Math.abs(other - luma) < LEAST_STEP ? 0 : Math.sign(other - luma),
    ),
  );
}

function agreeAt(a, b, right, down) {
  const offset = 2 * (down * WIDTH + right);
  let [shared, agreeing] = [0, 0];
  for (let i = Math.max(0, -offset); i < 2 * WIDTH * HEIGHT - Math.max(0, offset); i++) {
    const product = a[i] * b[i + offset];
    shared += product !== 0;
    agreeing += product > 0;
  }
  return shared >= LEAST_EDGES && agreeing >= LEAST_AGREEMENT * shared;
}

const SHIFTS = Array.from({ length: 2 * MOST_SHIFT + 1 }, (_, i) => i - MOST_SHIFT);
const areAlike = (a, b) => SHIFTS.some((right) => SHIFTS.some((down) => agreeAt(a, b, right, down)));

/** Groups of indices. The darkest frame joins the brightest by way of those between them. */
export function groupsOf(greys) {
  const edges = greys.map((grey) => Int8Array.from(edgesOf(grey)));
  let groups = [];
  edges.forEach((own, index) => {
    const matches = (other) => index - other <= NEIGHBOURS && areAlike(own, edges[other]);
    const joined = groups.filter((group) => group.some(matches));
    groups = [...groups.filter((group) => !joined.includes(group)), [...joined.flat(), index].sort((a, b) => a - b)];
  });
  return groups;
}
