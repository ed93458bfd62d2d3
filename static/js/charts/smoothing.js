/**
 * The exponential moving average, divided by the weight that it has gathered so far, so that it starts at the first
 * value and not at zero. A mean stands for `weight` points and decays as they would, which keeps the curve the same
 * at every zoom.
 */
export function smoothed({ value, weight }, smoothing) {
  let [sum, gathered] = [0, 0];
  return value.map((mean, index) => {
    const decay = smoothing ** weight[index];
    sum = decay * sum + (1 - decay) * mean;
    gathered = decay * gathered + (1 - decay);
    return sum / gathered;
  });
}
