(() => {
  const flaws = [];
  const main = document.querySelector("main");
  if (window.hacked || main.querySelector("img, script")) flaws.push("text from the network became markup");
  const missing = main.innerHTML.match(/undefined|NaN|null|\[object/);
  if (missing) flaws.push(`the page holds ${missing}`);
  const state = main.innerText.match(/FinishSetting|ToReady|BeginPlay|FinishPlay|NewsEnd|\bin Play\b/);
  if (state) flaws.push(`the page says ${state}`);
  if (document.documentElement.scrollWidth > innerWidth) flaws.push("the page is wider than the screen");

  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  function measureLuminance(colours) {
    for (const colour of colours) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data]
      .map((n) => n / 255).map((n) => (n <= 0.04045 ? n / 12.92 : ((n + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  }
  const luminanceCache = new Map(); // reading the canvas is slow, and a page has few distinct colours
  function luminance(colours) {
    const key = colours.join();
    if (!luminanceCache.has(key)) luminanceCache.set(key, measureLuminance(colours));
    return luminanceCache.get(key);
  }
  const backgrounds = (node) => (node ? [...backgrounds(node.parentElement), getComputedStyle(node).backgroundColor] : []);

  for (const node of document.querySelectorAll("header *, main *")) {
    if (!node.checkVisibility() || ![...node.childNodes].some((child) => child instanceof Text)) continue;
    if (node.scrollWidth > node.clientWidth + 1 && node.clientWidth > 0) flaws.push(`${node.textContent} is cut off`);
    const ratio = luminance(backgrounds(node)) / luminance([getComputedStyle(node).color]);
    const contrast = Math.max(ratio, 1 / ratio);
    if (contrast < 4.5) flaws.push(`${node.textContent} has a contrast of ${contrast.toFixed(2)}`);
  }
  return flaws;
})();
