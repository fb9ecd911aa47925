// Two workers count in neighbouring elements of one buffer.
const { Worker, isMainThread, workerData } = require("worker_threads");

if (isMainThread) {
  const votes = new Int32Array(new SharedArrayBuffer(8));
  for (const side of [0, 1]) new Worker(__filename, { workerData: { votes, side } });
} else {
  const { votes, side } = workerData;
  for (let round = 0; round < 20_000_000; round++) Atomics.add(votes, side, 1);
}
