(async () => {
  const config = { responsive: true, displayModeBar: false, showTips: false, typesetMath: false };
  const touch = matchMedia("(pointer: coarse)").matches;
  for (const element of document.querySelectorAll(".plot")) {
    const { x, data, layout } = JSON.parse(element.nextElementSibling.textContent);
    for (const trace of data) trace.x ??= x;
    if (touch) layout.dragmode = false; // a swipe scrolls the page
    if (element.clientWidth < 480) layout.font.size = 10;
    await Plotly.newPlot(element, data, layout, config);
    await new Promise((resume) => setTimeout(resume)); // let the reader scroll between charts
  }
  document.body.dataset.drawn = "true";
})();
