// SPDX-License-Identifier: GPL-2.0
// workers.js ADDON: a worker that waits below V8's generated code since before the library was
// loaded follows its changes, and makes its own.
'use strict';

const { Worker, isMainThread, workerData } = require('worker_threads');

const [NONE, READ, READ_WRITE] = [0, 1, 3];
// So that a stock kernel changes the key, and not the page tables.
const LARGE = 16 << 20;
// More than there are keys.
const GROUPS = 18;
const [MAIN, WORKER] = [1, 2];

const { addon, turn } = workerData ?? {
  addon: process.argv[2],
  turn: new Int32Array(new SharedArrayBuffer(4)),
};
const self = isMainThread ? MAIN : WORKER;

function pass(to) {
  Atomics.store(turn, 0, to);
  Atomics.notify(turn, 0);
}

function awaitTurn() {
  for (let now; (now = Atomics.load(turn, 0)) !== self;) {
    if (Atomics.wait(turn, 0, now, 60000) === 'timed-out') throw new Error('no turn came');
  }
}

// Both threads go through the same steps, and each does its own.
let last = MAIN;
function step(thread, job) {
  if (thread !== last && self === last) pass(thread);
  if (thread !== last && self === thread) awaitTurn();
  last = thread;
  if (self === thread) job();
}

let mpk;
function expect(id, rights) {
  if (mpk.rights(id) !== rights) throw new Error(`group ${id} does not have rights ${rights}`);
}

function run() {
  step(MAIN, () => (mpk = require(addon)).init());
  step(WORKER, () => (mpk = require(addon)));
  step(MAIN, () => mpk.map(GROUPS, LARGE));
  for (const rights of [READ_WRITE, READ, NONE]) {
    step(MAIN, () => mpk.protect(GROUPS, rights));
    step(WORKER, () => expect(GROUPS, rights));
  }
  for (let id = 0; id < GROUPS; id++) {
    const [opener, other] = id % 2 ? [MAIN, WORKER] : [WORKER, MAIN];
    step(opener, () => {
      mpk.map(id, 4096);
      mpk.begin(id, READ_WRITE);
      expect(id, READ_WRITE);
    });
    step(other, () => expect(id, NONE));
    step(opener, () => {
      mpk.end(id);
      expect(id, NONE);
    });
  }
}

if (isMainThread) {
  new Worker(__filename, { workerData: { addon, turn } });
  awaitTurn();
} else {
  pass(MAIN);
}
try {
  run();
} catch (error) {
  // The other thread waits for its turn, and so would not report this.
  require('fs').writeSync(2, `${error.stack}\n`);
  process.kill(process.pid, 'SIGKILL');
}
