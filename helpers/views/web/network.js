// The networks' arithmetic. Weights are laid out as in Keras, and an LSTM's state is h, then c.

function unpack({ shape, scale, bytes, data }) {
  const buffer = Uint8Array.from(atob(data), (c) => c.charCodeAt(0)).buffer;
  const flat = Float64Array.from(bytes === 1 ? new Int8Array(buffer) : new Float32Array(buffer), (x) => x * scale);
  if (shape.length === 1) return flat;
  const width = shape.at(-1);
  return Array.from({ length: flat.length / width }, (_, row) => flat.subarray(row * width, (row + 1) * width));
}

function once(make) {
  const made = new WeakMap();
  return (key) => made.get(key) ?? made.set(key, make(key)).get(key);
}

const dot = (a, b) => a.reduce((sum, x, k) => sum + x * b[k], 0);
const sigmoid = (x) => 1 / (1 + Math.exp(-x));
const argmax = (values) => values.reduce((best, x, k) => (x > values[best] ? k : best), 0);

/** start + vector @ matrix, over as much of the vector as the matrix has rows. */
function affine(vector, matrix, start = new Float64Array(matrix[0].length)) {
  const result = Float64Array.from(start);
  for (let i = 0; i < Math.min(vector.length, matrix.length); i++) {
    const row = matrix[i];
    for (let j = 0; j < row.length; j++) result[j] += vector[i] * row[j];
  }
  return result;
}

function softmax(logits) {
  const top = Math.max(...logits);
  const raised = Array.from(logits, (x) => Math.exp(x - top));
  const total = raised.reduce((a, b) => a + b);
  return raised.map((x) => x / total);
}

const loadNetwork = once(({ cell, arrays }) => {
  const [embedding, kernel, recurrent, bias, readout, readoutBias] = arrays.map(unpack);
  const n = recurrent.length;
  const zero = new Float64Array(cell === "lstm" ? 2 * n : n);

  function step(state, input = []) {
    const x = affine(input, kernel, cell === "gru" ? bias[0] : bias);
    const h = affine(state, recurrent, cell === "gru" ? bias[1] : undefined);
    const drive = (gate, j) => x[gate * n + j] + h[gate * n + j];
    const next = zero.slice();
    for (let j = 0; j < n; j++) {
      if (cell === "vanilla") {
        next[j] = Math.tanh(drive(0, j));
      } else if (cell === "gru") {
        const keep = sigmoid(drive(0, j));
        next[j] = keep * state[j] + (1 - keep) * Math.tanh(x[2 * n + j] + sigmoid(drive(1, j)) * h[2 * n + j]);
      } else {
        next[n + j] = sigmoid(drive(1, j)) * state[n + j] + sigmoid(drive(0, j)) * Math.tanh(drive(2, j));
        next[j] = sigmoid(drive(3, j)) * Math.tanh(next[n + j]);
      }
    }
    return next;
  }

  /** h_0 to h_T. */
  function run(ids) {
    const states = [zero];
    for (const id of ids) states.push(step(states.at(-1), embedding[id]));
    return states;
  }

  return { step, run, read: (state) => affine(state, readout, readoutBias) };
});
