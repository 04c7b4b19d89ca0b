// Runs after the translated Python, away from the page's own thread. It answers questions in the order asked.
const held = {};

onmessage = ({ data: { question, values } }) => {
  try {
    if (question === "hold") {
      held[values[0]] = translated.decode(JSON.parse(values[1]));
      return postMessage({ answer: "null" });
    }
    const model = question === "remodel" ? [held.model] : [];
    const answer = translated.plain(translated[question](held.session, ...model, ...values));
    postMessage({ answer: JSON.stringify(answer) }); // text is quicker to take over than a large table of objects
  } catch (error) {
    postMessage({ failure: error.stack });
  }
};
