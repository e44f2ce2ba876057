"""JUnit XML, in which only what fails the gate is a failure. Known failures are skipped cases."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from wavecheck.harness.gate.compare import RunComparison
from wavecheck.harness.gate.reports.text import printable


def render(comparison: RunComparison) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="wavecheck gate")
    for name, findings in comparison.findings_by_test().items():
        test = comparison.run.get(name)
        owner, _, path = name.rpartition(" :: ")
        seconds = (test["elapsed"] if test else None) or 0
        case = SubElement(suite, "testcase", classname=owner, name=path, time=f"{seconds:.3f}")
        if blocking := [finding for finding in findings if finding.kind.blocks]:
            details = [f"{finding.kind.label}: {finding.summary}\n{finding.evidence}".strip() for finding in blocking]
            failure = SubElement(case, "failure", type=blocking[0].kind.label, message=blocking[0].summary)
            failure.text = "\n\n".join([*details, test["output"]] if test else details)
        elif name in comparison.known_failures:
            SubElement(case, "skipped", message="known failure")
        elif test and test["code"] == "UNSUPPORTED":
            SubElement(case, "skipped", message=test["output"].strip())
    for attribute, path in (("tests", "testcase"), ("failures", "*/failure"), ("skipped", "*/skipped")):
        suite.set(attribute, str(len(suite.findall(path))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{printable(tostring(root, "unicode"))}\n'
