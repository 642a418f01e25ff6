"""Serving the files that came in a skill's folder. Afterwit never opens or runs them."""

from collections.abc import Sequence

from afterwit.models.skills import FileContent, SkillExport, SkillFile
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import NotFoundError
from afterwit.service.skills.reading import resolve_skill
from afterwit.store import skill_files
from afterwit.store.database import Tx
from afterwit.store.records import BundledFile


def list_files(core: Core, caller: Caller, agent_id: str, ref: str) -> list[SkillFile]:
    with core.database.autocommit(caller.tenant_id) as tx:
        return [SkillFile(**vars(file)) for file in resolve_skill(tx, agent_id, ref).files]


def read_file(core: Core, caller: Caller, agent_id: str, ref: str, path: str) -> bytes:
    with core.database.autocommit(caller.tenant_id) as tx:
        found = _filled(tx, [file for file in resolve_skill(tx, agent_id, ref).files if file.path == path])
    if not found:
        raise NotFoundError("This skill has no such file.")
    return found[0].content


def export_skill(core: Core, caller: Caller, agent_id: str, ref: str) -> SkillExport:
    with core.database.autocommit(caller.tenant_id) as tx:
        skill = resolve_skill(tx, agent_id, ref)
        files = _filled(tx, skill.files)
    return SkillExport(name=skill.name, version=skill.version, markdown=skill.document, files=files)


def _filled(tx: Tx, files: Sequence[BundledFile]) -> list[FileContent]:
    checksums = {file.checksum for file in files}
    contents = skill_files.contents(tx, checksums) if files else {}
    if contents.keys() != checksums:
        raise NotFoundError("The skill has just been deleted.")
    return [
        FileContent(path=file.path, content=contents[file.checksum], is_executable=file.is_executable)
        for file in files
    ]
