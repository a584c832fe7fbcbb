-- The rows that the release with migration 0003 stored, by pg_dump --data-only --inserts.
-- Every secret is made up, and sealed with the key in test_migrations.py.
INSERT INTO public.users VALUES ('09db11b7-2a77-4539-ab4c-a46cb2eaa93d', 'second', '$argon2id$v=19$m=65536,t=3,p=4$Wu26fdUNewUXJUh0bd+voA$T91x8smWfh3TEkrZt1I51ufJUxX6iIijNuZqpeDTfuc', '27a6b211-40c3-4e92-95ca-86646343f5bf', NULL);
INSERT INTO public.users VALUES ('0b0ad3bd-585a-4284-bf1c-559c1d23d80a', 'admin', '$argon2id$v=19$m=65536,t=3,p=4$pf+Y/CapP/ZToevErxNeqQ$PNQSyZx4bFpgTcbmXxscvVrBa0hqDWSkwSwC/SRoEIE', 'c8e6b8b6-f7ad-4ab2-90c9-e3bdb5f17bf8', 'db34f51d:gAAAAABrNoNjJLSUlnQRXazU3bihZvXlRIO19K0RVHXddwWOPR9OqJXS_HlF2f5HO2lqlcZRujsxFpCqoyoKsjtRqwHbImj6e9kWgEr2_eDnRsHJQfdOtb8=');
INSERT INTO public.agents VALUES ('3d12932a-6b13-46fe-813e-517c3a031de1', '0b0ad3bd-585a-4284-bf1c-559c1d23d80a', 'rédacteur', 'claude-code', 'authenticated', NULL, 'db34f51d:gAAAAABrNoNj-hxJpbnlbm0PWm6LCjWsY-eGHzNCu5w2wuXAbGeD473yhT6G2YiFvWOUbFl0BkooK6q6OIBYm6FeB9zeXzVzuBWu1J4AiZbH3spbKTOyDsU=', 'db34f51d:gAAAAABrNoNjCh27CgVP5ODwDHLHBoNke4B4j3yxB30gNZ76cXga7q4hYjl2Ae_JjTJ3fH9yTFQjqyKop-12ktM30oHaPiMppw_R9aB24lVBF-REo1N8FDw=', 'Écris bien.
', '', '', 'ask', '', 2, 4096, 1024, 'api-key', '', '{}', '', '', '', '', '', 'db34f51d:gAAAAABrNoNji3sbSXjZ3EpZ82tBZZwPwlcVIsa7jYSlMxu0O0pTS46-lnC2pt6GoUYan99zuFzUIuKTOMWwDvWARZ0t13k8Uw5y-60OzHGe0eP78CftyH9HjNbD4i96hjTidwpqTKc5DGum8LE2zrInI0PR76Jhq25NagI5TsY5H0F8CQnZaqU=', 'db34f51d:gAAAAABrNoNjyQUslgoAE02MZpUZCOHEla3kd5Poqx7EqTFNXlp_kwEt5hEFBEuIdS8W9deqBxgETnjJxY3GquEyIdoR7ORZIA==');
INSERT INTO public.agents VALUES ('42c74a45-d2d2-426f-b9d9-d9fbf61ea6d0', '0b0ad3bd-585a-4284-bf1c-559c1d23d80a', 'waiting', 'claude-code', 'authenticated', NULL, 'db34f51d:gAAAAABrNoNjLels6imLiSUQdjtpkpKWgu1LPc76SB5VBrcTbb8_hJFXMlxJo80MmDv9Lr1pApvRLaMZ9aGT-8A85VUGFGKIVQ==', 'db34f51d:gAAAAABrNoNjfcD7xcNgqcNW2E1mryHJz1O7sHkHgx9aiVedwFabmWXUb9efyJolUeCxAD_i6oCt_Y_FAX1T5N_7EYbx9eE8ZA==', '', '', '', 'ask', '', 2, 4096, 1024, 'api-key', '', '{}', '', '', '', '', '', 'db34f51d:gAAAAABrNoNj94OZAHJ5kB_SRIkwr5ykncJJDpx4StEx_0ETWQCLmMM6iIYrt3PRaYG4idyV8GnIZJgc69H580RVJc2qMwGaS4ZCfqm4qaK4SSgBAc-0--KEbrUQJdoXmrvnACwMihdIlIQRACYJteYdnH2v3htY4BHiZDfLdLQUBr4gSf7ji9Y=', 'db34f51d:gAAAAABrNoNj8CbFdHKdhVSZGJJH6bL_0wxXSF-4NGj7GwxvVOuareaoXCoFmNQlF1AisR698OOHq0xr0NbSWzCmFnYGN0U1Wg==');
INSERT INTO public.marquees VALUES ('b3803256-715c-426d-9b0b-a5d8d755e815', 'mq1', 'mq1.test', '', 3, '', 'db34f51d:gAAAAABrNoNjkSkYOYnn0SHQb_efF0Yt94e6cUzmwUwCPtTxo1NacQxnd2sjVOwwEBweaZO4SeyDpSxgrWhSDYaDGcYMWYeX0Q==', '', 443, '127.0.0.1', 'db34f51d:gAAAAABrNoNjxKzYzM7VbHoJ73aAQ2n__OEXq4mQdX2QamARQZPvJ28Wx7bA-ErPX2zOpFrokocaM4yFO9JPW5y7VrF20fVDDiYBsmJUwvcdgFp7CEydvcSYQg2Y2LZxAp8NP36NOxvIFUIN-_09m-7yH0XHrSWozeRTNS21GLJFLFUqDfJv4CFa_QqVqMIRqyoAqibkIkmO', '', true, 'active', '', '-----BEGIN CERTIFICATE-----
MIIBvTCCAWOgAwIBAgIUODW8+YvCsixOzpsIrBn8nqlxI1gwCgYIKoZIzj0EAwIw
OzE5MDcGA1UEAwwwZ2VuaWUtZmxlZXQgOGIzNDIyMmYtZjBjYS00MzA5LWIxNjMt
NGM1ZDBjZjVkOWYzMB4XDTI2MTIzMDE2MzEzMVoXDTI4MDEzMTE2MzEzMVowEjEQ
MA4GA1UEAwwHTWFycXVlZTBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABIxjYKhL
Dx8FNWWOWefCZnlUhbTxXr8ed4zZdYsAhZRbCCEj39Ti1+ecxgAWxOKkGwkzXsmX
bjIEheMB/e5sFcmjbjBsMB0GA1UdDgQWBBT5C/2uEBfFDEhYqbom8A1Rq1C5eTAV
BgNVHREEDjAMggoqLm1xMS50ZXN0MBMGA1UdJQQMMAoGCCsGAQUFBwMBMB8GA1Ud
IwQYMBaAFCyrkc0It4iUJfCcFWfTgAg6bBtWMAoGCCqGSM49BAMCA0gAMEUCIHds
23nkYU8EspHeh3A+/sqeroZDK+fw+/mfypl2T0IiAiEAo1Hk9owPnvM+jJOkLP6E
tINNoLeUek/uOuqf9F/xqYI=
', 'db34f51d:gAAAAABrNoNjUy_afCRVUc3aiZc6Sot4aEcD2vkPULGefn0ADQn5DOT_UMjG6sL7NC8R0MSWNSwGDEP6DN8sFRPTgiy3Q2VmGhyXepg9yNis9yOw5iIvRwPeGm8hRuyZDpNDXWRfHaxD-TErqohbmyegNLYT5KKT675cdeT-iFIy5U7mqpi6NC_6aAPpQTeU14f6zc3dQfI5sY8FgG7PxZN9rgNiVVU_BRZZd_hSOvlYMCXan2YWOsD7I_wYEAIXmTQ1rrTNAI9nRIV9QJ4_MilfywBWzSrz-3KyrQOM4Rw9BNQk2Z3wE5dGV2R2Ulz_GtufhTG073FMWO9hf5LTKd1QaYmFSSgYfV_lq3S9ULUoqHyre4vAhUbbNst1nd4ipghVvEjdPJE8Va_rYvOozSsaW38Qz37yJg==', '2028-01-31 16:31:31+00', 'ready', 1, 1, '2026-12-31 16:31:31.334334+00', '', true, NULL, '', '', '', '{}', '', false);
INSERT INTO public.chats VALUES ('6357fe35-c416-47f8-9de2-dfab77b3ebc8', '3d12932a-6b13-46fe-813e-517c3a031de1', 'b3803256-715c-426d-9b0b-a5d8d755e815', 0, 'genie-aladdin', 'db34f51d:gAAAAABrNoNjKibJDC1nYaSzLNKEmQH1meo6To_jKourPkIBiARK6eiGLF6cqQLFZShoVrOgesGMRAHcnxbUpuZdsqHWRLmwItTWhPcJI4cCMH3k_CIyXRsN5CUMEW7kJwZqq06uG9t7', 'running', 'run', 1, 1, 0, 0, 0, NULL, '', '', '', '', '', NULL, false, false, NULL, '', 'sha256:0', 'image', '', '2026-12-31 16:31:31.471586+00', '', '2026-12-31 16:31:31.471586+00', false, NULL, '');
INSERT INTO public.chats VALUES ('55929ab5-bd2a-4302-80e2-c60e8590e97b', '42c74a45-d2d2-426f-b9d9-d9fbf61ea6d0', 'b3803256-715c-426d-9b0b-a5d8d755e815', 1, 'genie-jafar', 'db34f51d:gAAAAABrNoNj48-WHPLKx9rR7Dg0LO0VtrKS3l3Gwm1Sqe14m3PzP8O16xf4xdsqtnCF5ZVNfAjUe6tGWvT8TA4w3x6nmnkQsct_skwx8wFHyC0iNt782Nu6UQ6amW1Gpi72qAlUam5X', 'pending', 'run', 1, 0, 0, 0, 0, NULL, '', '', '', '', '', NULL, false, false, NULL, '', '', '', '', NULL, '', NULL, false, NULL, '');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (1, '2026-12-31 16:31:30.438681+00', 'test', 'password-set', '0b0ad3bd-585a-4284-bf1c-559c1d23d80a', 'admin');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (2, '2026-12-31 16:31:31.223248+00', 'test', 'password-set', '09db11b7-2a77-4539-ab4c-a46cb2eaa93d', 'second');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (3, '2026-12-31 16:31:31.23752+00', 'test', 'platform-key-set', '0b0ad3bd-585a-4284-bf1c-559c1d23d80a', 'admin');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (4, '2026-12-31 16:31:31.258622+00', 'test', 'secret-set', '1659ed81-be8c-482b-9175-3c8f5523165d', 'team key');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (5, '2026-12-31 16:31:31.276208+00', 'test', 'created', 'b3803256-715c-426d-9b0b-a5d8d755e815', '');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (6, '2026-12-31 16:31:31.371253+00', 'test', 'created', '3d12932a-6b13-46fe-813e-517c3a031de1', 'rédacteur');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (7, '2026-12-31 16:31:31.429204+00', 'test', 'start', '6357fe35-c416-47f8-9de2-dfab77b3ebc8', 'New chat genie-aladdin.');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (8, '2026-12-31 16:31:31.471586+00', 'job', 'running', '6357fe35-c416-47f8-9de2-dfab77b3ebc8', '');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (9, '2026-12-31 16:31:31.49035+00', 'test', 'created', '42c74a45-d2d2-426f-b9d9-d9fbf61ea6d0', 'waiting');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (10, '2026-12-31 16:31:31.532044+00', 'test', 'start', '55929ab5-bd2a-4302-80e2-c60e8590e97b', 'New chat genie-jafar.');
INSERT INTO public.installation VALUES ('8b34222f-f0ca-4309-b163-4c5d0cf5d9f3', true, 'db34f51d:gAAAAABrNoNgJjuEgOYqX9tPKUFlXcKIkJfep_hnBZljmlkvzOROGI2lWvHS6_5kTb4ADhn-IEKf86BOwgsELqjHX88mI6Dc8S9c_H_nyGZyiv6tnNT8KNQifrjOPV9TZMyO90h1OIqR', '-----BEGIN CERTIFICATE-----
MIIBvTCCAWOgAwIBAgIUCY49Cjd+Lmrxo+ahnfrjFhvN+7YwCgYIKoZIzj0EAwIw
OzE5MDcGA1UEAwwwZ2VuaWUtZmxlZXQgOGIzNDIyMmYtZjBjYS00MzA5LWIxNjMt
NGM1ZDBjZjVkOWYzMB4XDTI2MTIzMDE2MzEyOFoXDTM2MTIyNzE2MzEyOFowOzE5
MDcGA1UEAwwwZ2VuaWUtZmxlZXQgOGIzNDIyMmYtZjBjYS00MzA5LWIxNjMtNGM1
ZDBjZjVkOWYzMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE+HnkePGX9pUllR3L
D8CQWbvAMTkukYs94TOuMFRk4dDdHwHOEChG2tc2hQlW8wFgIWHt6WyaDh+NRfjQ
0s1C9aNFMEMwHQYDVR0OBBYEFCyrkc0It4iUJfCcFWfTgAg6bBtWMBIGA1UdEwEB
/wQIMAYBAf8CAQAwDgYDVR0PAQH/BAQDAgEGMAoGCCqGSM49BAMCA0gAMEUCIGI2
ypxi6/gyjq0NOnV1k0lMkhqxVlIQKMiWDkoIU07OAiEAjtZ7la/khaYoHv8Ynnz+
qWzu1Adw3tO2PYxyhdT/VDw=
', 'db34f51d:gAAAAABrNoNgOzMp4cYe7cIostlKXDY4hrYQ_yGpherR3Y1raUHndnT0mpWfirsYYOhvs7o1UwEayUXVigoRnsyWwJgqJIG2rP6-GyxbzxZ_hkddQkV37L0UKPs_img7bf5PUVGt97RGlH4yLv2u8ZhSOAuvxrmKFcBlAIqTDzaHX9muNgnWv7TEBITrt9EtCT63tjqsBt4baQnr5YriKY8ka9ED8avHVr2Ns2OHXjGDchGlhadlZtwj-v-6KzqCppI-cEEmW61enBC53Qa7-twwuBiFmGiWdsyDEXEDb4C8nKg-mxWdcAtl3O4HiLp8CzKrG9QLq7SsQb-npUjjOgfSI2BMSjKQmJbY6IpXEO7eMwgVW2GvHYIKXamEgGGynF6BEAZPosrNMbieAXuKVWwRPmCOJIJXRg==');
INSERT INTO public.issued_chats VALUES ('6357fe35-c416-47f8-9de2-dfab77b3ebc8', 'b3803256-715c-426d-9b0b-a5d8d755e815');
INSERT INTO public.issued_chats VALUES ('55929ab5-bd2a-4302-80e2-c60e8590e97b', 'b3803256-715c-426d-9b0b-a5d8d755e815');
INSERT INTO public.logins VALUES ('6a5b1b93-3fdd-4c9e-a497-01f747263a95', '42c74a45-d2d2-426f-b9d9-d9fbf61ea6d0', 'b3803256-715c-426d-9b0b-a5d8d755e815', 'db34f51d:gAAAAABrNoNjcB3GgntFeJrbrgvi4mxjyNCj-sxaufTv2vPCKFNpnu0sd-b1pVY-qsnpe_jszi-XuYKNbgZHNQDBDXpbLq-rag==', NULL);
INSERT INTO public.mounted_files VALUES ('3d12932a-6b13-46fe-813e-517c3a031de1', 'data.bin', '\x00ff0d0a', NULL);
INSERT INTO public.skills VALUES ('3d12932a-6b13-46fe-813e-517c3a031de1', 'review', 'Read twice.
', true);
INSERT INTO public.vault VALUES ('1659ed81-be8c-482b-9175-3c8f5523165d', 'team key', 'db34f51d:gAAAAABrNoNjA2_PVSJ45kvrumSlTNLA875vLJKilf9pFRwUGA2x1oFzhmV6lGbMkbdgtPT7Jv0ZwAIUwoV0QCowfCBgNUrKQ81QWh27aqCtUaUWShcWLac=', '2026-12-31 16:31:31.258622+00');
INSERT INTO public.vault_links VALUES ('3d12932a-6b13-46fe-813e-517c3a031de1', 'api_key', '1659ed81-be8c-482b-9175-3c8f5523165d');
SELECT pg_catalog.setval('public.events_id_seq', 10, true);
SELECT pg_catalog.setval('public.runs_id_seq', 1, false);
