---
- name: Order a Marquee's missing certificates again
  hosts: marquees
  gather_facts: false
  tasks:
    - name: Order
      ansible.builtin.import_role:
        name: marquee
        tasks_from: order
