// It computes for the milliseconds in its argument.
function churn(cells) { // hot
  for (let step = 0; step < 1e6; step++) cells[step & 255] += step;
}
const cells = new Int32Array(256);
console.log("ready");
for (const end = Date.now() + Number(process.argv[2]); Date.now() < end; ) churn(cells);
