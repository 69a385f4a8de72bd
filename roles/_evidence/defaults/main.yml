---
__triage_fetch: true
__triage_scrape: true
__triage_look: false
