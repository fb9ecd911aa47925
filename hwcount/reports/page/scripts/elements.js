"use strict";
// Names come from the user's files: they enter the document only as text nodes.

const byId = (id) => document.getElementById(id);
const digits = (count) => count.toLocaleString("en");
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function fillElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const html = (tag, attributes, ...children) => fillElement(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fillElement(document.createElementNS(byId("chart").namespaceURI, tag), attributes, children);
