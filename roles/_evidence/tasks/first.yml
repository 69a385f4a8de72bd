---
- name: List the evidence on each host
  gpuops.triage.survey_host:
    request_dumps: "{{ __triage_fetch }}"
    look: "{{ __triage_look }}"

- name: Plan who fetches and reads what
  gpuops.triage.plan_gathering:
    fetch: "{{ __triage_fetch }}"
    scrape: "{{ __triage_scrape }}"
    look: "{{ __triage_look }}"
  run_once: true
  register: __triage_plan

- name: Gather the small evidence
  gpuops.triage.gather_evidence:
    phase: first
    look: "{{ __triage_look }}"
