"""From a log of plays to the signals of the OWA paper (Mehrotra, CIKM 2021, section 3.2)."""
