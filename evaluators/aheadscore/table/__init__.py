"""From stored tables to `Rows`: opening, decoding and checking them, the survey, the settings and the steps."""
