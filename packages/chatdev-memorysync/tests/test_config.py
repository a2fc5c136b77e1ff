import logging

import pytest
from stand_ins.memorysync import KEY
from workflows import FACT, build, run

from chatdev_memorysync.config import MemorySyncMemoryConfig
from integrations_common import Memory, connect


def parse(**config):
    return MemorySyncMemoryConfig.from_dict({"user_id": "alice", **config}, path="config")


@pytest.mark.parametrize("config", [{}, {"user_id": None}, {"user_id": ""}, {"user_id": " "}])
def test_a_store_without_a_user_is_rejected_by_the_parser(config):
    with pytest.raises(Exception, match=r"(?s)Design .*config\.user_id: user_id is required"):
        run(config, FACT)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"api_key": ""}, "api_key is empty"),
        ({"api_key": None}, "api_key is empty"),
        ({"apikey": KEY}, "unknown key 'apikey'. Did you mean api_key?"),
        ({"zzz": 1}, "Use user_id, api_key"),
        ({"user_id": True}, "user_id: Input should be a valid string"),
        ({"user_id": "${WHO:-guest}"}, "but not"),
        ({"recall_timeout": 0}, "recall_timeout: Input should be greater than 0"),
        ({"recall_timeout": "soon"}, "recall_timeout: Input should be a valid number"),
        ({"store_outputs": "maybe"}, "store_outputs: Input should be a valid boolean"),
        ({"api_key": [KEY]}, "api_key: Input should be a valid string"),
    ],
)
def test_a_mistake_is_named(config, message):
    with pytest.raises(ValueError) as refusal:
        parse(**config)
    assert message in str(refusal.value)
    assert KEY not in str(refusal.value)


def test_values_are_taken_as_yaml_and_the_environment_give_them():
    config = parse(user_id=42, recall_timeout="2", keep_input="true", user_sources="Review")
    assert (config.user_id, config.recall_timeout) == ("42", 2)
    assert (config.keep_input, config.user_sources) == (True, ("Review",))


def test_the_console_can_save_a_placeholder_in_every_field():
    assert parse(**dict.fromkeys(MemorySyncMemoryConfig.FIELD_SPECS, "${LATER}")).user_id


def test_a_console_form_with_only_the_user_filled_in_means_the_defaults():
    # The console pre-fills each default, and saves any other text field as "".
    fields = [spec.to_json() for spec in MemorySyncMemoryConfig.FIELD_SPECS.values()]
    form = {field["name"]: field.get("default", "") for field in fields} | {"user_id": "alice"}
    assert parse(**form) == parse()
    assert build(form).memory.backend is connect()


def test_no_secret_shows_in_a_repr():
    assert "secret" not in repr(parse(api_key="secret", backend="postgresql://a:secret@b/c"))


def test_the_vendors_variables_choose_the_service(local, service, monkeypatch):
    monkeypatch.setenv("MEMORYSYNC_API_KEY", KEY)
    monkeypatch.setenv("MEMORYSYNC_BASE_URL", service.base_url)
    for config in ({}, {"api_key": "auto"}, {"backend": "memorysync://"}):
        assert build(local | config).memory.backend is connect(service.url)


def test_a_backend_url_wins_over_the_variable(local, sqlite_url, monkeypatch):
    monkeypatch.setenv("MEMORYSYNC_API_KEY", KEY)
    assert build(local | {"backend": sqlite_url}).memory.backend is connect(sqlite_url)


@pytest.mark.parametrize("config", [{}, {"api_key": "${MEMORYSYNC_API_KEY}"}])
def test_an_empty_variable_is_no_switch_to_local_storage(config, monkeypatch, private_home):
    monkeypatch.setenv("MEMORYSYNC_API_KEY", "")
    with pytest.raises(Exception, match="empty"):
        run({"user_id": "alice", **config}, FACT)
    assert not list(private_home.iterdir())


def test_a_config_that_points_two_ways_is_refused(local, service, sqlite_url):
    with pytest.raises(ValueError, match="Remove one or the other"):
        build(local | {"api_key": KEY, "backend": sqlite_url})
    with pytest.raises(ValueError, match="key is missing"):
        build(local | {"base_url": service.base_url})


def test_input_text_is_kept_only_on_request(local, sqlite_url, monkeypatch):
    monkeypatch.setattr(connect(sqlite_url), "keeps_facts_only", False)
    with pytest.raises(Exception, match="keep_input: true"):
        run(local | {"backend": sqlite_url}, FACT)
    run(local | {"backend": sqlite_url, "keep_input": True}, "Write a poem.")
    turns = Memory("alice", sqlite_url).history("chatdev")
    assert [turn.text for turn in turns] == ["Write a poem."]


def test_one_log_line_names_the_backend(config, memory, caplog):
    caplog.set_level(logging.INFO, "chatdev_memorysync")
    run(config, FACT)
    ours = [each.getMessage() for each in caplog.records if each.name == "chatdev_memorysync"]
    assert ours == [f"Memory store 'mem' uses {memory.backend.name}"]
    assert KEY not in caplog.text
