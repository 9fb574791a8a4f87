// Lists the texts of the page whose contrast with what is behind them is below 4.5 to 1, by the formula of WCAG 2.
(() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const paint = (color, opacity = 1) => {
    Object.assign(canvas, { fillStyle: color, globalAlpha: opacity });
    canvas.fillRect(0, 0, 1, 1);
  };
  const luminance = () => {
    const [red, green, blue] = Array.from(canvas.getImageData(0, 0, 1, 1).data, (byte) => byte / 255)
      .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const faint = new Set();
  for (const element of document.body.querySelectorAll("*")) {
    const text = element.placeholder || [...element.childNodes].map((node) => node.data ?? "").join("").trim();
    if (!text || !element.checkVisibility() || element.closest(":disabled")) continue;
    const layers = [];
    for (let layer = element; layer; layer = layer.parentElement) layers.unshift(getComputedStyle(layer));
    for (const layer of layers) paint(layer.backgroundColor);
    const behind = luminance();
    paint(getComputedStyle(element, element.placeholder && "::placeholder").color, layers.reduce((opacity, layer) => opacity * layer.opacity, 1));
    const ratio = (Math.max(behind, luminance()) + 0.05) / (Math.min(behind, luminance()) + 0.05);
    if (ratio < 4.5) faint.add(`${ratio.toFixed(2)} for "${text.slice(0, 30)}" in ${element.localName}.${element.className}`);
  }
  return [...faint];
})()
