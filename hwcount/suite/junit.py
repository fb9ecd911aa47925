"""A report as JUnit XML."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hwcount.suite.results import CaseResult, Judgement, SuiteReport

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def _xml_text(text: str | None) -> str:
    return _NOT_IN_XML.sub("\ufffd", text or "")


def _result_case(result: CaseResult) -> Element:
    name = f"threads={result.threads}"
    seconds = f"{result.elapsed:.3f}"
    case = Element("testcase", classname=_xml_text(result.kernel), name=name, time=seconds)
    if result.status != "passed":
        tag = "failure" if result.status == "failed" else "error"
        problem = SubElement(case, tag, type=result.status, message=_xml_text(result.reason))
        problem.text = _xml_text(result.output)
    elif result.output:
        SubElement(case, "system-out").text = _xml_text(result.output)
    return case


def _preset_case(judgement: Judgement) -> Element:
    case = Element("testcase", classname=judgement.bottleneck, name=judgement.label)
    if judgement.verdict != "detects":
        tag = "failure" if judgement.verdict == "does_not_detect" else "skipped"
        SubElement(case, tag, message=_xml_text(f"{judgement.verdict}: {judgement.reason}"))
    return case


def to_junit(report: SuiteReport) -> str:
    root = Element("testsuites")
    SubElement(root, "testsuite", name="hwcount suite").extend(map(_result_case, report.results))
    for name, modelled in (("presets", False), ("modelled presets", True)):
        if judgements := [one for one in report.presets if one.modelled == modelled]:
            SubElement(root, "testsuite", name=name).extend(map(_preset_case, judgements))
    for suite in (root, *root):
        for total, tag in _TOTALS.items():
            suite.set(total, str(len(list(suite.iter(tag)))))
    indent(root)
    # In ASCII it is well formed whatever the encoding of the stream.
    body: bytes = tostring(root, "us-ascii")
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + body.decode()
