package text

import (
	"encoding/xml"
	"fmt"
	"io"
)

// A JUnitCase is one test case of a JUnit report.
type JUnitCase struct {
	Name    string        `xml:"name,attr"`
	Seconds float64       `xml:"time,attr,omitempty"`
	Failure *JUnitMessage `xml:"failure"`
	Skipped *JUnitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

// A JUnitMessage says why a case failed or was skipped.
type JUnitMessage struct {
	Message string `xml:"message,attr"`
	Details string `xml:",chardata"`
}

// WriteJUnit writes one test suite as JUnit XML. name is also the class of each case.
func WriteJUnit(w io.Writer, name string, seconds float64, cases []JUnitCase) error {
	type classCase struct {
		JUnitCase
		Class string `xml:"classname,attr"`
	}
	suite := struct {
		XMLName  xml.Name    `xml:"testsuite"`
		Name     string      `xml:"name,attr"`
		Tests    int         `xml:"tests,attr"`
		Failures int         `xml:"failures,attr"`
		Skipped  int         `xml:"skipped,attr,omitempty"`
		Seconds  float64     `xml:"time,attr"`
		Cases    []classCase `xml:"testcase"`
	}{Name: name, Tests: len(cases), Seconds: seconds}
	for _, c := range cases {
		suite.Cases = append(suite.Cases, classCase{c, name})
		if c.Failure != nil {
			suite.Failures++
		}
		if c.Skipped != nil {
			suite.Skipped++
		}
	}
	encoded, err := xml.MarshalIndent(suite, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, encoded)
	}
	return err
}
