// SHA-256 (FIPS 180-4). The browser's own cannot take a file in pieces, and is absent over plain HTTP.

const PRIMES = [];
for (let n = 2; PRIMES.length < 64; n++) if (PRIMES.every((prime) => n % prime)) PRIMES.push(n);
const fractionBits = (root) => (root % 1) * 2 ** 32;
const ROUND_CONSTANTS = Int32Array.from(PRIMES, (prime) => fractionBits(Math.cbrt(prime)));
const FIRST_STATE = Int32Array.from(PRIMES.slice(0, 8), (prime) => fractionBits(Math.sqrt(prime)));
const BLOCK_BYTES = 64;
const CHUNK_BYTES = 4 * 2 ** 20; // whole blocks

const words = new Int32Array(64);
const rotated = (word, bits) => (word >>> bits) | (word << (32 - bits));

/** `advance` hears of each chunk's size. */
export async function hashOf(file, advance) {
  const state = FIRST_STATE.slice();
  let chunk;
  for (let start = 0; start === 0 || start < file.size; start += CHUNK_BYTES) {
    chunk = await file.slice(start, start + CHUNK_BYTES).arrayBuffer();
    absorb(state, new DataView(chunk));
    advance(chunk.byteLength);
  }
  const rest = new Uint8Array(chunk, chunk.byteLength - (chunk.byteLength % BLOCK_BYTES));
  const ending = new Uint8Array(rest.length < BLOCK_BYTES - 8 ? BLOCK_BYTES : 2 * BLOCK_BYTES);
  ending.set(rest);
  ending[rest.length] = 0x80;
  const view = new DataView(ending.buffer);
  view.setBigUint64(ending.length - 8, BigInt(file.size) * 8n);
  absorb(state, view);
  return Array.from(state, (word) => (word >>> 0).toString(16).padStart(8, "0")).join("");
}

function absorb(state, view) {
  for (let start = 0; start + BLOCK_BYTES <= view.byteLength; start += BLOCK_BYTES) {
    for (let i = 0; i < 16; i++) words[i] = view.getInt32(start + 4 * i);
    for (let i = 16; i < 64; i++) {
      const x = words[i - 15], y = words[i - 2];
      const mixed = (rotated(x, 7) ^ rotated(x, 18) ^ (x >>> 3)) + (rotated(y, 17) ^ rotated(y, 19) ^ (y >>> 10));
      words[i] = (words[i - 16] + words[i - 7] + mixed) | 0;
    }
    let a = state[0], b = state[1], c = state[2], d = state[3], e = state[4], f = state[5], g = state[6], h = state[7];
    for (let i = 0; i < 64; i++) {
      const choice = (rotated(e, 6) ^ rotated(e, 11) ^ rotated(e, 25)) + ((e & f) ^ (~e & g));
      const first = (h + choice + ROUND_CONSTANTS[i] + words[i]) | 0;
      const second = ((rotated(a, 2) ^ rotated(a, 13) ^ rotated(a, 22)) + ((a & b) ^ (a & c) ^ (b & c))) | 0;
      h = g; g = f; f = e; e = (d + first) | 0;
      d = c; c = b; b = a; a = (first + second) | 0;
    }
    state[0] += a; state[1] += b; state[2] += c; state[3] += d;
    state[4] += e; state[5] += f; state[6] += g; state[7] += h;
  }
}
